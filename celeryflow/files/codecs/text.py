"""Text, digit strings and booleans."""

import re
from decimal import Decimal
from typing import Any
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from celeryflow.files.arrays import (
    Mask,
    create_byte_set,
    get_bytes,
    get_offsets,
    has_only_digits,
    merge_by_mask,
    require_supported,
)
from celeryflow.files.codecs.base import Codec, trim_fields

_BOOLEANS = pa.array(["false", "true"])
# Text that already starts with apostrophes gets one more, so that reading can always remove exactly one.
_FORMULA = "^('*[-=+@])"
_ESCAPED_FORMULA = "^'('*[-=+@])"


class TextCodec(Codec):
    arrow_type = pa.string()
    python_type = str

    def parse_text(self, text: str) -> str:
        return text

    def format_value(self, value: Any) -> str:
        if isinstance(value, bool) or not isinstance(value, str | int | Decimal | UUID):
            raise self.create_type_error(value, "text")
        text = format(Decimal(value), "f") if isinstance(value, int | Decimal) else str(value)
        try:
            text.encode()
        except UnicodeEncodeError:
            raise self.create_error("The text contains an unpaired surrogate.", value, "encoding") from None
        return self.parse_literal(text)  # type: ignore[no-any-return]

    def parse_array(self, texts: pa.Array) -> pa.Array:
        return texts

    def format_array(self, values: pa.Array) -> pa.Array:
        is_text = values.type in (pa.string(), pa.large_string(), pa.string_view())
        require_supported(is_text or pa.types.is_integer(values.type))
        return trim_fields(values.cast(pa.string()))


class DigitsCodec(TextCodec):
    def parse_text(self, text: str) -> str:
        if not (text.isascii() and text.isdigit()):
            raise self.create_error("A DigitalChar column takes only the digits 0 to 9.", text)
        return text

    def parse_array(self, texts: pa.Array) -> pa.Array:
        require_supported(has_only_digits(texts))
        return texts

    def format_array(self, values: pa.Array) -> pa.Array:
        return self.parse_array(super().format_array(values))


def escape_formula(text: str) -> str:
    return re.sub(_FORMULA, r"'\1", text)


class SpreadsheetTextCodec(TextCodec):
    """Text that a spreadsheet would evaluate as a formula is written after an apostrophe."""

    def parse_text(self, text: str) -> str:
        return re.sub(_ESCAPED_FORMULA, r"\1", text)

    def parse_literal(self, text: str) -> str:
        return text

    def format_value(self, value: Any) -> str:
        return escape_formula(super().format_value(value))

    def parse_array(self, texts: pa.Array) -> pa.Array:
        return _replace_prefix(texts, b"'", _ESCAPED_FORMULA, r"\1")

    def format_array(self, values: pa.Array) -> pa.Array:
        return _replace_prefix(super().format_array(values), b"'-=+@", _FORMULA, r"'\1")


class BooleanCodec(Codec):
    arrow_type = pa.bool_()
    python_type = bool

    def parse_text(self, text: str) -> bool:
        if text.lower() not in ("true", "false"):
            raise self.create_error("A Boolean is true or false. For other values, make the column a String.", text)
        return text.lower() == "true"

    def format_value(self, value: Any) -> str:
        if not isinstance(value, bool):
            raise self.create_type_error(value, "True or False")
        return "true" if value else "false"

    def parse_array(self, texts: pa.Array) -> pa.Array:
        texts = pc.ascii_lower(texts)
        values = pc.equal(texts, _BOOLEANS[1])
        require_supported(values.false_count == pc.equal(texts, _BOOLEANS[0]).true_count)
        return values

    def format_array(self, values: pa.Array) -> pa.Array:
        require_supported(values.type == pa.bool_())
        return _BOOLEANS.take(values.cast(pa.int8()))


def _replace_prefix(texts: pa.Array, first_bytes: bytes, pattern: str, replacement: str) -> pa.Array:
    """Apply the regex only to the texts that start with one of `first_bytes`."""
    data, offsets = get_bytes(texts), get_offsets(texts)
    if not len(data):
        return texts
    starts = (offsets[:-1] - offsets[0]).astype(np.intp)
    is_candidate: Mask = create_byte_set(first_bytes).take(data.take(starts, mode="clip"))
    if not is_candidate.any():
        return texts
    replaced = pc.replace_substring_regex(texts.filter(is_candidate), pattern, replacement)
    return merge_by_mask(is_candidate, replaced, texts.filter(~is_candidate))
