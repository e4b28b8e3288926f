"""`celeryflow file ...`: work on batch files, with no app, broker or database.

`celeryflow.files` is imported lazily, so that --help does not load Arrow.
"""

import functools
import importlib
import os
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict
from datetime import UTC, datetime
from itertools import islice
from typing import Any

import click

from celeryflow.cli.common import json_option
from celeryflow.cli.exits import CliError, Exit
from celeryflow.cli.file_output import (
    format_fields,
    print_exact_json,
    print_line,
    print_records,
    report_output,
    show_progress,
)
from celeryflow.errors import CeleryFlowError
lazy from celeryflow import files
lazy from celeryflow.files import storage

type Command = Callable[..., None]

_OVERRIDABLE_SETTINGS = ("encoding", "separator", "decimal_separator", "grouping_separator", "currency_symbol")


class _FileGroup(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (CeleryFlowError, ImportError) as error:
            raise CliError(str(error)) from error


@click.group("file", cls=_FileGroup)
def file_group() -> None:
    """Show, validate, convert, split, merge, sort and compare batch files."""


def _add_template_options(command: Command) -> Command:
    @click.option("-t", "--template", required=True, metavar="URL", help="The JSON template of the input.")
    @click.option("--csv", "is_csv", is_flag=True, help="The input is CSV with the template's body columns.")
    @click.option("--encoding", help="Use this encoding, not the template's.")
    @click.option("--separator", help=r"Use this separator, not the template's. \t is a tab.")
    @click.option("--decimal-separator", help="Use this decimal separator, not the template's.")
    @click.option("--grouping-separator", help="Use this thousands separator, not the template's.")
    @click.option("--currency-symbol", help="Use this currency symbol, not the template's.")
    @click.option("--import", "modules", multiple=True, metavar="MODULE", help="Registers your protocols or stores.")
    @json_option
    @functools.wraps(command)
    def load_template(template: str, modules: Sequence[str], **options: Any) -> None:
        _import_modules(modules)
        overrides = {name: options.pop(name) for name in _OVERRIDABLE_SETTINGS}
        overrides = {name: value.replace(r"\t", "\t") for name, value in overrides.items() if value}
        loaded = files.Template.load(template)
        loaded = loaded.convert_to_csv() if options.pop("is_csv") else loaded
        command(template=loaded.replace(**overrides), **options)

    return load_template


def _parse_pairs(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> dict[str, str]:
    if not all("=" in pair for pair in values):
        raise click.BadParameter("write it as COLUMN=VALUE.")
    return dict(pair.split("=", 1) for pair in values)


def _parse_names(ctx: click.Context, param: click.Parameter, values: Sequence[str]) -> list[str]:
    return [name.strip() for names in values for name in names.split(",")]


_check_option = click.option("--no-check", "check", flag_value=False, default=True, help="Ignore wrong control totals.")
_output_option = click.option("-o", "--output", required=True, metavar="URL", help="The file to write.")
_head_option = click.option(
    "--head", multiple=True, callback=_parse_pairs, metavar="COLUMN=VALUE", help="Set a head field."
)
_tail_option = click.option(
    "--tail", multiple=True, callback=_parse_pairs, metavar="COLUMN=VALUE", help="Set a tail field."
)


@file_group.command()
@click.argument("file")
@click.option("-n", "--rows", "limit", default=20, type=click.IntRange(min=0), show_default=True, help="Rows to show.")
@_check_option
@_add_template_options
def show(file: str, template: files.Template, limit: int, check: bool, as_json: bool) -> None:
    """Print the head, the first rows and the tail of FILE."""
    with files.read(file, template, check=check) as reader:
        rows = list(islice(reader, limit + 1)) if limit else []
    if as_json:
        print_exact_json({"head": reader.head, "rows": rows[:limit], "tail": reader.tail, "more": len(rows) > limit})
        return
    if reader.head:
        print_records("Head", [reader.head])
    if limit:
        print_records(f"First {limit} rows" if len(rows) > limit else f"Rows: {len(rows)}", rows[:limit])
    if reader.tail:
        print_records("Tail", [reader.tail])


@file_group.command()
@click.argument("file")
@_add_template_options
def validate(file: str, template: files.Template, as_json: bool) -> None:
    """Check every line and control total of FILE. Exits with 1 if it is not valid."""
    with show_progress("Validating", [file]) as advance:
        validation = files.validate(file, template, progress=advance)
    if as_json:
        attributes = ("kind", "section", "line", "row", "column", "value")
        error = validation.error and {"message": str(validation.error)} | {
            key: getattr(validation.error, key) for key in attributes
        }
        mismatches = [asdict(mismatch) for mismatch in validation.details]
        print_exact_json(
            {"valid": validation.valid, "summary": validation.summary, "mismatches": mismatches, "error": error}
        )
    else:
        print_line(
            f"Not valid. {validation.error}"
            if validation.error
            else f"{storage.redact_url(file)} is valid: {format_fields(validation.summary)}"
        )
    sys.exit(0 if validation.valid else Exit.FAILED)


@file_group.command()
@click.argument("file")
@click.option("--to", required=True, metavar="URL|csv", help="The template of the output, or csv for the same columns.")
@click.option("--drop-columns", is_flag=True, help="Omit body columns that the output's template lacks.")
@click.option("--rounding", type=click.Choice(["half-up", "half-even", "down"]), help="For implied decimals.")
@_output_option
@_head_option
@_tail_option
@_check_option
@_add_template_options
def convert(
    file: str, template: files.Template, to: str, output: str, check: bool, as_json: bool, **options: Any
) -> None:
    """Write FILE with another template. Columns are matched by name, and totals are recomputed."""
    target = template.convert_to_csv() if to.lower() == "csv" else files.Template.load(to)
    target_names = {column.name for column in target.body}
    if (dropped_names := [column.name for column in template.body if column.name not in target_names]) and not options[
        "drop_columns"
    ]:
        raise CliError(f"The output has no columns {dropped_names}. Add them to its template, or pass --drop-columns.")
    with (
        show_progress("Converting", [file]) as advance,
        files.read(file, template, check=check, progress=advance) as reader,
        files.write(
            output,
            target,
            head=target.select_copyable_fields(reader.head, "head") | options["head"],
            tail=target.select_copyable_fields(reader.tail, "tail") | options["tail"],
            rounding=options["rounding"] and "ROUND_" + options["rounding"].upper().replace("-", "_"),
            ignore_extra=True,
        ) as writer,
    ):
        writer.write_rows(reader)  # unlike batches, this keeps each decimal's own scale
    report_output(output, writer.summary, as_json)


@file_group.command()
@click.argument("file")
@click.option("--size", default=1 << 24, type=click.IntRange(min=1), show_default=True, help="Bytes in a slice.")
@click.option(
    "-o", "--output", metavar="DIRECTORY", help="Write each slice there as a file with its own head and tail."
)
@_check_option
@_add_template_options
def split(file: str, template: files.Template, size: int, output: str | None, check: bool, as_json: bool) -> None:
    """List the slices of FILE, or write them as files."""
    with show_progress("Checking", [file]) as advance:
        slices = files.split(file, template, size=size, check=check, progress=advance)
    records = [asdict(file_slice) | {"url": storage.redact_url(file_slice.url)} for file_slice in slices]
    if output:
        with files.read(file, template) as reader:
            head, tail = (
                template.select_copyable_fields(reader.head, "head"),
                template.select_copyable_fields(reader.tail, "tail"),
            )
        stem, extension = os.path.splitext(file.rpartition("/")[2])
        with show_progress("Splitting", [file]) as advance:
            for file_slice, record in zip(slices, records, strict=True):
                record["file"] = storage.join(output, f"{stem}-{file_slice.index + 1:05d}{extension}")
                files.merge([file_slice], record["file"], template, head=head, tail=tail, progress=advance)
    if as_json:
        print_exact_json(records)
    else:
        hidden_keys = "url", "version", "state"
        print_records("Slices", [{key: item[key] for key in item if key not in hidden_keys} for item in records])


@file_group.command()
@click.argument("inputs", metavar="FILE...", nargs=-1, required=True)
@_output_option
@_head_option
@_tail_option
@_check_option
@_add_template_options
def merge(inputs: Sequence[str], template: files.Template, output: str, as_json: bool, **options: Any) -> None:
    """Join files or parts, in the order given, under one head and tail."""
    with show_progress("Merging", inputs) as advance:
        summary = files.merge(inputs, output, template, progress=advance, **options)
    report_output(output, summary, as_json)


@file_group.command()
@click.argument("inputs", metavar="FILE...", nargs=-1, required=True)
@click.option("--by", required=True, multiple=True, callback=_parse_names, metavar="COLUMN,...", help="The sort key.")
@click.option("--descending", is_flag=True, help="Largest first.")
@_output_option
@_check_option
@_add_template_options
def sort(inputs: Sequence[str], template: files.Template, output: str, as_json: bool, **options: Any) -> None:
    """Sort the rows of one or more files, of any size."""
    with show_progress("Sorting", inputs) as advance:
        summary = files.sort(inputs, output, template, progress=advance, **options)
    report_output(output, summary, as_json)


@file_group.command()
@click.argument("left")
@click.argument("right")
@click.option(
    "--on", required=True, multiple=True, callback=_parse_names, metavar="COLUMN,...", help="The key of a row."
)
@click.option("--ignore", multiple=True, callback=_parse_names, metavar="COLUMN,...", help="Columns not to compare.")
@click.option("--right-template", metavar="URL", help="The template of RIGHT, if it has another.")
@click.option(
    "-n", "--rows", "limit", default=20, type=click.IntRange(min=0), show_default=True, help="Rows of each kind."
)
@_check_option
@_add_template_options
def compare(left: str, right: str, template: files.Template, limit: int, as_json: bool, **options: Any) -> None:
    """Reconcile two files by key. Exits with 1 if they differ."""
    with show_progress("Comparing", [left, right]) as advance:
        result = files.compare(left, right, template, progress=advance, **options)
    counts = {"matched": result.matched} | {
        kind: len(getattr(result, kind)) for kind in ("missing", "extra", "differing")
    }
    missing, extra = list(islice(result.missing, limit)), list(islice(result.extra, limit))
    differing = list(islice(result.differing, limit))
    if as_json:
        samples = {"missing": missing, "extra": extra, "differing": [asdict(item) for item in differing]}
        print_exact_json({"equal": result.equal, "counts": counts, "columns": result.columns, **samples})
    else:
        changes = [
            {"key": format_fields(item.key), "column": name, "left": item.left.get(name), "right": item.right.get(name)}
            for item in differing
            for name in item.columns
        ]
        for title, rows in (
            ("Missing: only on the left", missing),
            ("Extra: only on the right", extra),
            ("Differing", changes),
        ):
            if rows:
                print_records(title, rows)
        print_line(f"{'Equal' if result.equal else 'Not equal'}: {format_fields(counts)}")
    sys.exit(0 if result.equal else Exit.FAILED)


@file_group.command()
@click.argument("name")
@click.option("--switch-to", type=click.Choice(["primary", "standby"]), help="Send every worker's writes there.")
@click.option("--pin", is_flag=True, help="Stay there even in an outage, until the next switch.")
@click.option("--import", "modules", multiple=True, metavar="MODULE", help="Registers your stores.")
@json_option
def failover(name: str, switch_to: str | None, pin: bool, modules: Sequence[str], as_json: bool) -> None:
    """Show which store of the failover NAME is active, or switch it. CELERYFLOW_STORES defines the stores."""
    if pin and not switch_to:
        raise click.UsageError("--pin needs --switch-to.")
    _import_modules(modules)
    store = _get_failover(name)
    state = store.switch_to(switch_to, pin=pin) if switch_to else store.read_state()
    since = datetime.fromtimestamp(round(state.at), UTC) if state.at else None
    record = {"active": state.active, "pinned": state.pinned, "since": since, "reason": state.reason}
    if as_json:
        print_exact_json({**record, "reachable": store.list_reachable_roles()})
    else:
        print_records(name, [{**record, "reachable": ", ".join(store.list_reachable_roles())}])


def _get_failover(name: str) -> storage.Failover:
    failovers = {
        store_name: store
        for store_name, store in storage.get_named_stores().items()
        if isinstance(store, storage.Failover)
    }
    if name not in failovers:
        raise CliError(f"There is no failover {name!r}. CELERYFLOW_STORES defines: {', '.join(failovers) or 'none'}.")
    return failovers[name]


def _import_modules(modules: Sequence[str]) -> None:
    for module in modules:
        sys.path.append(os.getcwd())
        importlib.import_module(module)
