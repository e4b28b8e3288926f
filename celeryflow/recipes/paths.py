"""A URL that depends on the run, such as "in/{period:%Y/%m}/{fund}.txt"."""

import os
from collections.abc import Awaitable, Callable, Mapping
from string import Formatter
from typing import Any

from celeryflow.api.context import Context
from celeryflow.engine.execution.event_loop import resolve_awaitable
from celeryflow.errors import DefinitionError, Fail
from celeryflow.files import storage
from celeryflow.model.names import suggest_names

type PathTemplate = storage.Url | Callable[[Context], storage.Url | Awaitable[storage.Url]]


def validate_path_template(template: PathTemplate) -> None:
    if callable(template):
        return
    if not isinstance(template, str | os.PathLike) or not os.fspath(template):
        raise DefinitionError(f"Expected a path such as 'in/{{key}}.txt', or a function of ctx; got {template!r:.80}.")
    try:
        list(Formatter().parse(os.fspath(template)))
    except ValueError as error:
        raise DefinitionError(
            f"Cannot parse {storage.redact_url(template)!r}: {error}. Double a literal brace."
        ) from None


def render_url(template: PathTemplate, ctx: Context) -> str:
    return storage.make_absolute(_render_path(template, ctx))


def render_sibling_url(directory: str, template: str, ctx: Context) -> str:
    """Return the URL of a marker or an index, which is relative to `directory` unless it is absolute."""
    path = _render_path(template, ctx)
    return path if "://" in path or path.startswith("/") else f"{directory.removesuffix('/')}/{path}"


def _render_path(template: PathTemplate, ctx: Context) -> str:
    """Each value is escaped, so that it stays within one path segment."""
    if callable(template):
        url: storage.Url = resolve_awaitable(template(ctx))
        return os.fspath(url)
    return "".join(
        literal + ("" if name is None else _render_field(name, format_spec or "", ctx))
        for literal, name, format_spec, _ in Formatter().parse(os.fspath(template))
    )


def _render_field(name: str, format_spec: str, ctx: Context) -> str:
    if name == "period":
        return format(ctx.period.start, format_spec) if format_spec else ctx.period.key
    values: dict[str, Any] = {"flow": ctx.flow, "key": ctx.key, **ctx.partition}
    if name not in values:
        values = dict(ctx.params if isinstance(ctx.params, Mapping) else vars(ctx.params)) | values
    if values.get(name) in (None, ""):
        suggestions = suggest_names(name, {"period", *values} - {name})
        raise Fail(f"The path contains {{{name}}}, but this run has no such partition or param. {suggestions}")
    return storage.join("", format(values[name], format_spec))
