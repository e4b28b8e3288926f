"""Whether a file's content proves that the file is not truncated.

A file counts as whole when no further bytes could make it valid, so a whole file may still fail validation.
"""

import re
from contextlib import closing

from celeryflow.files.columns import ROW_COUNT_KEY, Column
from celeryflow.files.errors import FileError
from celeryflow.files.protocols import Protocol
from celeryflow.files.protocols.fixed import FixedWidthProtocol
from celeryflow.files.references import FileVersion
from celeryflow.files.template import Template
from celeryflow.files.text_file import TextFile
from celeryflow.files.totals import format_total, get_declared_row_count
from celeryflow.files.validation import validate

_NO_LINE_BREAK = "its last line has no line break, so it may be truncated"
_ERRORS_AT_END_OF_FILE = ("head-missing", "header-missing", "unclosed-quote", "line-too-long")


def explain_undetectable_truncation(template: Template) -> str | None:
    """Return why a truncated file of this template can look whole, or None if it cannot."""
    protocol = template.create_protocol()
    if not template.tail:
        if not protocol.has_row_count:
            return "With no tail and no totalCount, a truncated file looks whole."
        if not (template.final_line_break or protocol.detects_truncated_lines):
            return "With no tail and final_line_break=False, a truncated last line looks whole."
        return None
    if not _is_tail_labelled(protocol) and not protocol.has_row_count and protocol.can_row_match_tail():
        return (
            f"A row can pass for the tail, so a truncated file looks whole. Give {template.tail[0].name!r} a fixed "
            "marker text with default:, or add a totalCount."
        )
    if not template.final_line_break and not _can_verify_unterminated_tail(protocol):
        return "With final_line_break=False, a truncated last line can pass for the tail."
    return None


def explain_truncation(reference: FileVersion, template: Template) -> str | None:
    """Return what the file lacks, or None if it is whole."""
    try:
        file = TextFile(reference, template)
    except FileError as error:
        if error.is_content_error:
            return None
        raise
    with closing(file):
        try:
            file.read_head()
        except FileError as error:
            return _explain_invalid_head(file, error)
        try:
            return _explain_missing_tail(file, reference) if template.tail else _explain_missing_rows(file)
        except FileError as error:
            if error.kind != "line-too-long":
                raise
            return error.reason


def _explain_invalid_head(file: TextFile, error: FileError) -> str | None:
    if not error.is_content_error:
        raise error
    if error.kind == "header-missing" and file.protocol.has_tail_marker:
        file.body_start = 0
        if _read_tail(file) is None and _is_terminated(file.last_line):
            return None
    is_final = error.kind not in _ERRORS_AT_END_OF_FILE and (not file.last_line or _is_terminated(file.last_line))
    return None if is_final else _describe_error(error)


def _explain_missing_rows(file: TextFile) -> str | None:
    protocol, declared_count = file.protocol, get_declared_row_count(file.part_summary, file.head)
    if declared_count is None:
        return f"its head has no {ROW_COUNT_KEY}"
    counts = file.count_rows()
    if counts.rows < declared_count:
        # Counting those rows would accept a truncated file whose count excludes them.
        note = f", besides {counts.separator_rows} rows of separators" if counts.separator_rows else ""
        return f"it has {counts.rows} of the {declared_count} rows that its head declares{note}"
    if counts.rows > declared_count:
        return None
    last_line = counts.last_line or file.last_line
    try:
        if counts.rows:
            protocol.split_row(last_line.rstrip(b"\r\n"))
        is_full_length = bool(counts.rows) or _has_full_width(file, last_line, "head")
    except FileError as error:
        if error.kind == "unclosed-quote":
            return "its last row ends inside a quoted field"
        is_full_length = False
    is_whole = (
        _is_terminated(last_line) or last_line == b"\x1a" or (protocol.detects_truncated_lines and is_full_length)
    )
    return None if is_whole else _NO_LINE_BREAK


def _explain_missing_tail(file: TextFile, reference: FileVersion) -> str | None:
    protocol, head_count = file.protocol, get_declared_row_count(file.head)
    if error := _read_tail(file):
        has_marker = protocol.has_tail_marker and error.kind in ("bad-value", "required-missing")
        if _is_terminated(file.last_line) and has_marker:
            return None
        has_all_lines = head_count is not None and file.count_rows().rows >= head_count + protocol.tail_lines
        return None if has_all_lines and _is_terminated(file.last_line) else _describe_error(error)
    line = file.last_line
    is_terminated = _is_terminated(line) or line.endswith(b"\x1a")
    if not is_terminated and not _is_last_field_whole(file, reference):
        return _NO_LINE_BREAK
    file.inspect_first_rows()
    if _is_tail_labelled(protocol):
        is_distinct = is_terminated or not file.template.final_line_break or not _can_row_start_with_tail(protocol)
    else:
        is_distinct = is_terminated and not protocol.is_valid_row(line.rstrip(b"\r\n"))
    if is_distinct:
        return None
    if head_count is None and not is_terminated:
        # The start of a row can pass for a count, but hardly for a sum as well.
        has_sums = len(file.template.totals) > 1
        is_trusted = _is_tail_labelled(protocol) or not file.template.final_line_break
        return None if has_sums and is_trusted and validate(reference, file.template) else _NO_LINE_BREAK
    declared_count, row_count = get_declared_row_count(file.head, file.tail), file.count_rows().rows
    if row_count == declared_count or (head_count is not None and row_count > head_count):
        return None
    return f"its last line may be a row: it has {row_count} rows before that, and {ROW_COUNT_KEY} is {declared_count}"


def _read_tail(file: TextFile) -> FileError | None:
    try:
        file.read_tail()
    except FileError as error:
        if not error.is_content_error:
            raise
        return error
    return None


def _is_last_field_whole(file: TextFile, reference: FileVersion) -> bool:
    """For a tail without a line break."""
    protocol, column = file.protocol, file.template.tail[-1]
    if isinstance(protocol, FixedWidthProtocol):
        return _has_full_width(file, file.last_line, "tail") or _is_marker(protocol, column)
    if _is_marker(protocol, column) or "tail" in file.template.ends_with_separator:
        return True
    if (value := (file.tail or {}).get(column.name)) is None:
        return False
    if not _is_total(protocol, column):
        text = protocol.create_codec(column).write_field(value)
        return column.type in ("Date", "Boolean") and protocol.decode(file.last_line).rstrip(' "').endswith(text)
    mismatch = next((item for item in validate(reference, file.template).details if item.key == column.name), None)
    return not mismatch or not _extract_digits(mismatch.actual).startswith(_extract_digits(value))


def _can_verify_unterminated_tail(protocol: Protocol) -> bool:
    template, column = protocol.template, protocol.template.tail[-1]
    has_head_count = any(head_column.name == ROW_COUNT_KEY for head_column in protocol.head_columns)
    if not (_is_tail_labelled(protocol) or has_head_count or (protocol.has_row_count and len(template.totals) > 1)):
        return False
    has_fixed_end = isinstance(protocol, FixedWidthProtocol) or "tail" in template.ends_with_separator
    return (
        has_fixed_end
        or _is_marker(protocol, column)
        or _is_total(protocol, column)
        or column.type in ("Date", "Boolean")
    )


def _can_row_start_with_tail(protocol: Protocol) -> bool:
    """Whether a row that is truncated inside its first value can equal the tail, as ENDERS can equal END."""
    template = protocol.template
    if len(template.tail) > 1 or protocol.tail_lines > 1 or isinstance(protocol, FixedWidthProtocol):
        return False
    return protocol.maps_columns_by_name or any(
        layout.columns[0].type == "String" and all(index for index, _ in layout.indexed_terms)
        for layout in template.layouts
    )


def _has_full_width(file: TextFile, line: bytes, section: str) -> bool:
    protocol, columns = file.protocol, file.protocol.head_columns if section == "head" else file.template.tail
    if not isinstance(protocol, FixedWidthProtocol):
        return False
    write_lines = protocol.write_head if section == "head" else protocol.write_tail
    return protocol.measure_line(line) >= len(write_lines([""] * len(columns))[-1])


def _is_tail_labelled(protocol: Protocol) -> bool:
    return protocol.has_tail_marker or protocol.tail_lines > 1


def _is_marker(protocol: Protocol, column: Column) -> bool:
    return ("tail", column.name) in protocol.markers


def _is_total(protocol: Protocol, column: Column) -> bool:
    return any(total.key == column.name for total in protocol.template.totals)


def _is_terminated(line: bytes) -> bool:
    return line.endswith((b"\n", b"\r"))


def _extract_digits(number: object) -> str:
    return re.sub("[^0-9]", "", format_total(number)).lstrip("0")


def _describe_error(error: FileError) -> str:
    return f"line {error.line}: {error.reason.removesuffix('.')}"
