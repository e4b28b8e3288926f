"""Serialization of params, results, items and payloads as ASCII JSON text that decodes to an equal value."""

from celeryflow.values.annotations import ANY, UNRESOLVED, DeclaredType, create_type_adapter, get_signature
from celeryflow.values.codec import Codec
from celeryflow.values.comparison import compare_by_key
from celeryflow.values.conversion import decode, decode_plain
from celeryflow.values.display import MASK, mask_passwords, to_display_data
from celeryflow.values.encoding import MAX_DEPTH, encode

__all__ = [
    "ANY",
    "MASK",
    "MAX_DEPTH",
    "UNRESOLVED",
    "Codec",
    "DeclaredType",
    "compare_by_key",
    "create_type_adapter",
    "decode",
    "decode_plain",
    "encode",
    "get_signature",
    "mask_passwords",
    "to_display_data",
]
