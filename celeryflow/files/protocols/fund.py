"""FUND and FUND_INDEX: the fixed-width files of open-ended fund data exchange (JR/T 0017)."""

from collections.abc import Iterable, Sequence

from celeryflow.files.columns import ROW_COUNT_KEY, WHITESPACE, Column
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols.base import NextLine
from celeryflow.files.protocols.fixed import FixedWidthProtocol, compute_spans
from celeryflow.files.template_spec import TemplateSpec

_COLUMN_COUNT_NAME, _ROW_COUNT_NAME = "${columnInfo.count(body)}", "${totalCount}"
_END_MARKER = "OFDCFEND"


class FundProtocol(FixedWidthProtocol):
    """A head with one value on each line, the column names and the row count, then fixed-width rows."""

    maps_columns_by_name = True
    has_strict_numbers = True
    start_marker = "OFDCFDAT"
    row_count_width = 8

    def __init__(self, template: TemplateSpec) -> None:
        if template.has_layouts:
            raise TemplateError(f"{template.protocol} has one body layout. Use 'body', or the FIXED protocol.")
        super().__init__(template)
        widths = {column.name: column.width for column in template.count_columns}
        if widths.keys() - {_COLUMN_COUNT_NAME, _ROW_COUNT_NAME}:
            raise TemplateError(
                f"protocolDataType can only set the widths of {_COLUMN_COUNT_NAME} and {_ROW_COUNT_NAME}."
            )
        self._column_count = Column("number of columns", "Integer", width=widths.get(_COLUMN_COUNT_NAME) or 3)
        if template.head:
            row_count = Column(ROW_COUNT_KEY, "Long", width=widths.get(_ROW_COUNT_NAME) or self.row_count_width)
            self.head_columns = (*template.head, row_count)
        self._layout = template.layouts[0]
        self.detects_truncated_lines = bool(self._widths[self._layout])
        self.markers.clear()
        self.add_marker("tail", template.tail[:1])
        for section, columns, marker in (
            ("head", template.head, self.start_marker),
            ("tail", template.tail, _END_MARKER),
        ):
            if columns and columns[0].type == "String" and columns[0].width == len(marker):
                self.markers[section, columns[0].name] = (columns[0].default or marker).strip()

    def is_blank_row(self, line: bytes) -> bool:
        return not line or (len(line) != self._widths[self._layout] and super().is_blank_row(line))

    def can_copy_lines(self, block: bytes | None) -> bool:
        return self._spans[self._layout] == compute_spans(self._layout.columns)

    def read_head(self, next_line: NextLine) -> Iterable[str]:
        for column in self.template.head:
            line = self.read_next_line(next_line) if ("head", column.name) in self.markers else next_line()
            yield self.decode(line, column.name).strip(WHITESPACE)
        self._read_column_names(next_line)
        yield self.decode(next_line()).strip(WHITESPACE)

    def _read_column_names(self, next_line: NextLine) -> None:
        """Locate each column by its name, ignoring case unless only case distinguishes two."""
        body = self.template.body
        count = self.create_codec(self._column_count).read_field(self.decode(next_line()).strip(WHITESPACE))
        if count != len(body):
            raise FileError(f"The file has {count} columns, but the template has {len(body)}.", kind="labels-mismatch")
        unmatched, file_columns = list(body), []
        for _ in body:
            name = self.decode(next_line()).strip(WHITESPACE)
            matches = [column for column in unmatched if column.name.casefold() == name.casefold()]
            if not (matches := [column for column in matches if column.name == name] or matches):
                reason = f"Expected one of the column names {', '.join(column.name for column in unmatched)}."
                raise FileError(reason, kind="labels-mismatch", column=unmatched[0].name, value=name)
            unmatched.remove(matches[0])
            file_columns.append(matches[0])
        spans = dict(zip(file_columns, compute_spans(file_columns), strict=True))
        self._spans[self._layout] = [spans[column] for column in body]

    def write_head(self, fields: Sequence[str]) -> list[bytes]:
        *values, row_count = map(self._pad_field, fields, self.head_columns, strict=False)
        return [*values, *self._write_column_names(), row_count]

    def _write_column_names(self) -> list[bytes]:
        count = self.create_codec(self._column_count).write_field(len(self.template.body))
        names = [self.encode(column.name) for column in self.template.body]
        return [self._pad_field(count, self._column_count), *names]


class FundIndexProtocol(FundProtocol):
    """The list of a day's data files: a head without column names, then a file name on each line."""

    maps_columns_by_name = False
    start_marker = "OFDCFIDX"
    row_count_width = 3

    def _list_columns_with_width(self) -> Sequence[Column]:
        body = self.template.body
        return self.template.head + self.template.tail + (body if len(body) > 1 else ())

    def _read_column_names(self, next_line: NextLine) -> None:
        pass

    def _write_column_names(self) -> list[bytes]:
        return []
