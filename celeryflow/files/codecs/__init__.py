"""The column types."""

from celeryflow.files.codecs.base import Codec
from celeryflow.files.codecs.dates import DateCodec
from celeryflow.files.codecs.number_formats import NumberFormat
from celeryflow.files.codecs.numbers import DecimalCodec, FloatCodec, IntegerCodec, NumberCodec
from celeryflow.files.codecs.text import BooleanCodec, DigitsCodec, TextCodec
from celeryflow.files.columns import Column

__all__ = ["Codec", "create_codec"]

_NUMBER_CODECS: dict[str, type[NumberCodec]] = {
    "Integer": IntegerCodec,
    "Long": IntegerCodec,
    "BigDecimal": DecimalCodec,
    "Float": FloatCodec,
    "Double": FloatCodec,
}
_OTHER_CODECS: dict[str, type[Codec]] = {
    "String": TextCodec,
    "DigitalChar": DigitsCodec,
    "Boolean": BooleanCodec,
    "Date": DateCodec,
}


def create_codec(column: Column, number_format: NumberFormat) -> Codec:
    if column.type in _NUMBER_CODECS:
        return _NUMBER_CODECS[column.type](column, number_format)
    return _OTHER_CODECS[column.type](column)
