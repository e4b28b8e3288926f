"""A template: everything needed to read or write one kind of file."""

import dataclasses
import os
from collections.abc import Mapping
from typing import Any

from celeryflow.files import storage
from celeryflow.files.columns import NUMERIC_TYPES, ROW_COUNT_KEY, TEXT_TYPES, Column, Total
from celeryflow.files.errors import FileError, TemplateError
from celeryflow.files.protocols import Protocol, get_protocol_class
from celeryflow.files.template_json import convert_to_arguments, parse_json
from celeryflow.files.template_spec import TemplateSpec

_MAX_TEMPLATE_SIZE = 1 << 22


class Template(TemplateSpec):
    """The protocol, columns and control totals of a file. Columns are `Column`s or `name|label|attribute...` specs."""

    @classmethod
    def load(cls, source: TemplateLike) -> Template:
        """Load a JSON template from a path or URL, or from its parsed dict."""
        if isinstance(source, Template):
            return source
        if isinstance(source, Mapping):
            return cls(**convert_to_arguments(source))
        try:
            with storage.open_source(source) as file:
                if file.size > _MAX_TEMPLATE_SIZE:
                    raise TemplateError("The file exceeds 4 MiB, the limit for a template. Is it the data file?")
                return cls(**convert_to_arguments(parse_json(file.read(0, file.size))))
        except FileError as error:
            raise error.add_location(storage.redact_url(source)) from None

    def replace(self, **settings: Any) -> Template:
        """Return a copy with other settings, such as one partner's `encoding`, `line_break` or `separator`."""
        return Template(**{**self._arguments, **settings})

    def convert_to_csv(self) -> Template:
        """Return a CSV template with the same body columns, labelled by their names, in plain notation."""
        reset: dict[str, Any] = {"label": "", "required": False, "default": None, "overpunch": False, "implied": None}
        return Template("CSV", body=[dataclasses.replace(column, **reset) for column in self.body])

    def select_copyable_fields(self, record: Mapping[str, Any] | None, section: str) -> dict[str, Any]:
        """Return the fields of another file's "head" or "tail" that this template has, except totals and markers."""
        marker_names = {name for marker_section, name in self.create_protocol().markers if marker_section == section}
        names = {column.name for column in getattr(self, section)} - {total.key for total in self.totals} - marker_names
        return {name: value for name, value in (record or {}).items() if name in names}

    def create_protocol(self) -> Protocol:
        """Each open file needs its own instance, since a protocol keeps what it learns from the head."""
        return get_protocol_class(self.protocol)(self)

    def _get_default_separator(self) -> str:
        return get_protocol_class(self.protocol).default_separator

    def _validate(self) -> None:
        super()._validate()
        if not self.has_header and self.protocol in ("DE", "CM", "FUND", "FUND_INDEX"):
            raise TemplateError(f"has_header=False applies to CSV, not to {self.protocol}. Use SP or FIXED.")
        protocol = self.create_protocol()
        for column in self.list_all_columns():
            try:
                protocol.create_codec(column)
            except FileError as error:
                raise TemplateError(error.reason, column=column.name, value=error.value) from None
        for total in self.totals:
            self._validate_total(total, protocol)

    def _validate_total(self, total: Total, protocol: Protocol) -> None:
        total_columns = [column for column in protocol.head_columns + self.tail if column.name == total.key]
        if total.key != ROW_COUNT_KEY and len(total_columns) != 1:
            raise TemplateError(f"The total {total.key!r} must be a column of the head or of the tail, not both.")
        if total.column is not None:
            for column in self._find_body_columns(total.column, total) + total_columns:
                if column.type not in NUMERIC_TYPES:
                    raise TemplateError(f"The sum {total.key!r} needs a numeric type here.", column=column.name)
        for term in total.condition:
            for column in self._find_body_columns(term.column, total):
                if term.stop is not None and column.type not in TEXT_TYPES:
                    raise TemplateError("Only text can be tested by (start,end).", column=column.name)
                try:
                    protocol.create_codec(column).parse_literal(term.literal)
                except FileError as error:
                    raise TemplateError(f"The condition of {total.key!r} can never hold: {error}") from None

    def _find_body_columns(self, name: str, total: Total) -> list[Column]:
        columns = [column for layout in self.layouts for column in layout.columns if column.name == name]
        if not columns:
            names = ", ".join(column.name for column in self.body)
            raise TemplateError(f"The total {total.key!r} uses {name!r}, which is not a body column. Use: {names}.")
        return columns


TemplateLike = Template | Mapping[str, Any] | str | os.PathLike[str]
