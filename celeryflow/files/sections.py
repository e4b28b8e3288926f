"""The head and the tail as records, and the header line of a part."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from celeryflow.files.columns import WHITESPACE, Column
from celeryflow.files.encoder import add_column_to_error, check_line
from celeryflow.files.errors import FileError
from celeryflow.files.protocols import Protocol
from celeryflow.files.template import Template
from celeryflow.files.totals import Summary, Totals, create_mismatch_error, format_total

# No row has this prefix, because values are trimmed of control characters.
PART_PREFIX = b"\x00celeryflow part "


def parse_record(protocol: Protocol, section: str, fields: Iterable[str]) -> dict[str, Any]:
    """Parse each field as the protocol yields it, so that an error is attributed to the line last read."""
    columns, record = _get_columns(protocol, section), {}
    if section == "tail":  # markers first, since a wrong one means that this line is not the tail
        fields = list(fields)
        for index, column in enumerate(columns):
            _check_marker(protocol, section, column, fields[index] if index < len(fields) else "")
    for index, field in enumerate(fields):
        _check_marker(protocol, section, columns[index], field)
        record[columns[index].name] = protocol.create_codec(columns[index]).read_field(field)
    return record


class SectionWriter:
    """The head and the tail of a file that is being written. Their totals are filled in after the rows."""

    def __init__(
        self,
        protocol: Protocol,
        head: Mapping[str, Any] | None,
        tail: Mapping[str, Any] | None,
        *,
        check: bool = True,
        rounding: str | None = None,
    ) -> None:
        self._protocol, self._check, self._rounding = protocol, check, rounding
        self.head, self.tail = dict(head or {}), dict(tail or {})

    def validate_given_fields(self) -> None:
        """Reject an invalid value before any row is written."""
        for section, record in ("head", self.head), ("tail", self.tail):
            columns = [column for column in _get_columns(self._protocol, section) if column.name in record]
            self._format_fields(section, record, columns)

    def encode_sections(self, totals: Totals) -> tuple[bytes, bytes]:
        """Return the head's lines and the tail's, each with its line break."""
        protocol = self._protocol
        head = self._fill_totals("head", self.head, totals.summary)
        tail = self._fill_totals("tail", self.tail, totals.summary)
        if self._check and (mismatches := totals.find_mismatches(head, tail)):
            remedy = "Omit them to have them filled in, or pass check=False to keep them."
            raise create_mismatch_error(mismatches, remedy)
        head_lines = self._encode_lines("head", head, protocol.write_head) if protocol.has_head else []
        tail_lines = self._encode_lines("tail", tail, protocol.write_tail) if protocol.template.tail else []
        filler = protocol.create_filler(len(head_lines) + totals.row_count + len(tail_lines))
        return protocol.line_break.join([*head_lines, b""]), protocol.line_break.join([*tail_lines, filler])

    def _fill_totals(self, section: str, given_fields: Mapping[str, Any], summary: Summary) -> dict[str, Any]:
        record = dict(given_fields)
        for column in _get_columns(self._protocol, section):
            value = record.get(column.name)
            if column.name in summary and value is None:
                total = summary[column.name]
                record[column.name] = float(total) if column.type in ("Float", "Double") else total
            elif column.name in summary and isinstance(value, str):
                record[column.name] = self._protocol.create_codec(column).parse_literal(value)
        return record

    def _format_fields(self, section: str, record: Mapping[str, Any], columns: Sequence[Column]) -> list[str]:
        names = [column.name for column in _get_columns(self._protocol, section)]
        if unknown_names := [name for name in record if name not in names]:
            reason = f"The {section} has no such column. It has: {', '.join(names) or 'none'}."
            raise FileError(reason, kind="unknown-column", column=unknown_names[0])
        fields = []
        for column in columns:
            value = record.get(column.name)
            if value is None:
                value = self._protocol.markers.get((section, column.name))
            fields.append(self._protocol.create_codec(column, self._rounding).write_field(value))
            _check_marker(self._protocol, section, column, fields[-1])
        return fields

    def _encode_lines(
        self, section: str, record: Mapping[str, Any], write: Callable[[list[str]], list[bytes]]
    ) -> list[bytes]:
        columns = _get_columns(self._protocol, section)
        fields = self._format_fields(section, record, columns)
        try:
            lines = write(fields)
        except FileError as error:
            raise add_column_to_error(error, columns, fields) from None
        for line in lines:
            # The tail is found by reading backward, where quotes cannot be interpreted.
            check_line(self._protocol, line, columns, fields, allow_line_breaks=section == "head")
        if any(self._protocol.is_filler(line, columns) for line in (lines[0], lines[-1])):
            raise FileError(f"The {section} would be a blank line, which readers skip. Give it a value.")
        return lines


def format_part_header(template: Template, totals: Totals, body_size: int) -> bytes:
    """A part has its totals in its own first line, so the two are always replaced together."""
    summary = {key: format_total(value) for key, value in totals.summary.items()}
    header = {"template": template.compute_fingerprint(), "size": body_size, "totals": summary}
    return PART_PREFIX + json.dumps(header).encode() + b"\n"


def parse_part_header(line: bytes, template: Template, body_size: int) -> Summary:
    try:
        header = json.loads(line.removeprefix(PART_PREFIX))
        if header["template"] != template.compute_fingerprint():
            raise FileError("This part was written with another template. Write it again with this one.", kind="part")
        if header["size"] != body_size:
            raise FileError(f"This part should have {header['size']} bytes of rows, but has {body_size}.", kind="part")
        totals = Totals(template)
        totals.add_summary(header["totals"])
    except ValueError, KeyError, TypeError, ArithmeticError:
        raise FileError("The header line of this part is corrupt. Write the part again.", kind="part") from None
    return totals.summary


def _get_columns(protocol: Protocol, section: str) -> Sequence[Column]:
    return protocol.head_columns if section == "head" else protocol.template.tail


def _check_marker(protocol: Protocol, section: str, column: Column, field: str) -> None:
    marker = protocol.markers.get((section, column.name))
    if marker is not None and field.strip(WHITESPACE) != marker:
        position = "start with" if column == _get_columns(protocol, section)[0] else "contain"
        raise FileError(f"The {section} must {position} {marker!r}.", kind="marker", column=column.name, value=field)
