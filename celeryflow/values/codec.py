"""Encoding and decoding under the annotations of a value's producer and consumers."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from celeryflow.values.annotations import ANY, DeclaredType
from celeryflow.values.conversion import decode, decode_plain
from celeryflow.values.display import MASK
from celeryflow.values.encoding import encode, encode_unlimited
from celeryflow.values.masking import mark_secrets
from celeryflow.values.tags import TAG, parse


class Codec:
    def __init__(
        self, producer_type: DeclaredType | None = None, consumer_types: Iterable[DeclaredType | None] = ()
    ) -> None:
        """None stands for a missing annotation."""
        self.producer_type = producer_type or ANY
        self._declared_types = [self.producer_type, *filter(None, consumer_types)]

    def encode(self, value: object, description: str, max_size: int, *, exact: bool = False) -> str:
        """Like `values.encode`, but record the declared secrets, so that a process without the code masks them too.

        Set `exact` if a consumer that this codec does not know may declare a union.
        """
        text = encode(value, description, max_size)
        if self._has_secrets:
            text = self._mark_secrets(text)
        return f'{{"{TAG}":["exact",{text}]}}' if (exact or self._has_union) and value is not None else text

    def decode(self, text: str, consumer_type: DeclaredType | None = None) -> Any:
        """Decode as `consumer_type`. Use the producer's type if that is missing or has an undefined name."""
        if consumer_type and (consumer_type.is_resolved or self.producer_type.is_plain):
            return decode(text, consumer_type)
        return decode(text, self.producer_type)

    def decode_masked(self, text: str) -> Any:
        """Return plain data for display, in which every declared secret is masked. It needs no loaded class."""
        return decode_plain(self._mark_secrets(text) if self._has_secrets else text, MASK)

    def _mark_secrets(self, text: str) -> str:
        return encode_unlimited(mark_secrets(parse(text), self._declared_types))

    @cached_property
    def _has_secrets(self) -> bool:
        return any(declared.has_secrets for declared in self._declared_types)

    @cached_property
    def _has_union(self) -> bool:
        return any(declared.has_converted_union for declared in self._declared_types)
