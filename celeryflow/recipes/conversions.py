"""Recipes that read files as an import does, and write others as an export does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, Concatenate, Unpack

from celeryflow import files
from celeryflow.api.context import Context
from celeryflow.api.flow import Flow
from celeryflow.api.node import Split
from celeryflow.engine.execution.event_loop import resolve_awaitable
from celeryflow.errors import Fail
from celeryflow.files.splitting import validate_slice_size
from celeryflow.files.storage.urls import split_path
from celeryflow.model.declarations import SplitOptions
from celeryflow.recipes.exports import RowProducer, declare_export
from celeryflow.recipes.function import BoundCall, RecipeFunction
from celeryflow.recipes.inputs import DEFAULT_CHUNK_SIZE, InFile, InFolder, InputSpec, InputVersion
from celeryflow.recipes.outputs import OutFile, OutFolder
from celeryflow.recipes.staging import Rows
from celeryflow.recipes.watching import FileWatcher


def folder_to_file[**P, R: Rows](
    flow: Flow, source: InFolder, target: OutFile, **options: Unpack[SplitOptions]
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Split[Concatenate[files.Reader, P], R]]:
    """`function(file)` yields rows, as a shard for each file. They form one file, in the order of the inputs."""
    return _convert_each_file(flow, source, target, lambda name: "", options)


def folder_to_files[**P, R: Rows](
    flow: Flow,
    source: InFolder,
    target: OutFolder,
    *,
    rename: Callable[[str], str] = str,
    **options: Unpack[SplitOptions],
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Split[Concatenate[files.Reader, P], R]]:
    """`function(file)` yields the rows of the file named `rename(name)`. The node's result is a list of `Exported`."""
    return _convert_each_file(flow, source, target, rename, options)


def file_to_files[**P, R: Iterable[tuple[str, Mapping[str, Any]]]](
    flow: Flow, source: InFile, target: OutFolder, *, size: int = DEFAULT_CHUNK_SIZE, **options: Unpack[SplitOptions]
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Split[Concatenate[files.Reader, P], R]]:
    """`function(chunk)` yields pairs of a file name and a row for it. The node's result is a list of `Exported`."""
    validate_slice_size(size)

    def partition_rows(ctx: Context, call: BoundCall, item: InputVersion) -> Iterable[tuple[str, Rows]]:
        rows_by_name = defaultdict(list)
        with source.open_in_shard(item, ctx) as chunk:
            for pair in call(chunk):
                match pair:
                    case str(name), Mapping() as row:
                        rows_by_name[name].append(dict(row))  # the function may reuse the dict
                    case _:
                        raise Fail(f"Node {ctx.node!r} must yield pairs such as ('A.txt', row); got {pair!r:.80}.")
        return rows_by_name.items()

    return lambda function: _declare_conversion(
        flow, RecipeFunction(function, "chunk"), source, size, target, partition_rows, options
    )


def _convert_each_file(
    flow: Flow, source: InFolder, target: OutFile | OutFolder, rename: Callable[[str], str], options: SplitOptions
) -> Callable[[Callable[..., Any]], Any]:
    def convert_file(ctx: Context, call: BoundCall, item: InputVersion) -> Iterator[tuple[str, Rows]]:
        with source.open_in_shard(item, ctx) as reader:
            yield resolve_awaitable(rename(split_path(item.url)[1])), call(reader)

    return lambda function: _declare_conversion(
        flow, RecipeFunction(function, "file"), source, None, target, convert_file, options
    )


def _declare_conversion(
    flow: Flow,
    function: RecipeFunction,
    source: InputSpec,
    chunk_size: int | None,
    target: OutFile | OutFolder,
    produce_rows: RowProducer,
    options: SplitOptions,
) -> Any:
    watcher = FileWatcher(flow, source, function.add_default_name(options))

    def list_items(ctx: Context) -> list[InputVersion]:
        return watcher.start_watching(ctx, source.list_items(ctx, chunk_size))

    return declare_export(flow, target, function, list_items, InputVersion, produce_rows, options)
