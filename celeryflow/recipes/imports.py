"""Recipes that read. Each waits for its files and validates them before the user's function runs."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from operator import itemgetter
from typing import Any, Concatenate, Unpack

from celeryflow import files
from celeryflow.api.context import Context
from celeryflow.api.flow import Flow
from celeryflow.api.node import Node, Split
from celeryflow.engine.execution.callbacks import make_synchronous
from celeryflow.errors import DefinitionError
from celeryflow.files.splitting import validate_slice_size
from celeryflow.model.declarations import NodeOptions, SplitOptions
from celeryflow.model.names import suggest_names
from celeryflow.recipes.function import BoundCall, RecipeFunction
from celeryflow.recipes.inputs import DEFAULT_CHUNK_SIZE, InFile, InFolder, InputSpec, InputVersion, detect_replacement
from celeryflow.recipes.staging import Row
from celeryflow.recipes.watching import FileWatcher


def import_file[**P, R](
    flow: Flow, source: InFile, **options: Unpack[NodeOptions]
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Node[Concatenate[files.Reader, P], R]]:
    """`function(file)` receives the whole file. Its return value is the node's result."""

    def declare_node(user_function: Callable[..., Any]) -> Any:
        function = RecipeFunction(user_function, "file")
        watcher = FileWatcher(flow, source, function.add_default_name(options))

        def import_whole_file(ctx: Context, call: BoundCall) -> Any:
            (item,) = watcher.start_watching(ctx, source.wait_until_valid(ctx))
            with source.open_reader(item) as reader:
                return call(reader)

        return _declare_node(flow, function, import_whole_file, options)

    return declare_node


def import_chunks[**P, R](
    flow: Flow, source: InFile, *, size: int = DEFAULT_CHUNK_SIZE, **options: Unpack[SplitOptions]
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Split[Concatenate[files.Reader, P], R]]:
    """`function(chunk)` runs as a shard for each slice of about `size` bytes."""
    validate_slice_size(size)
    return lambda function: _declare_split(flow, RecipeFunction(function, "chunk"), source, size, options)


def import_folder[**P, R](
    flow: Flow, source: InFolder, **options: Unpack[SplitOptions]
) -> Callable[[Callable[Concatenate[files.Reader, P], R]], Split[Concatenate[files.Reader, P], R]]:
    """`function(file)` runs as a shard for each file, after all of them have been validated."""
    return lambda function: _declare_split(flow, RecipeFunction(function, "file"), source, None, options)


def import_routed[K, **P, R](
    flow: Flow,
    source: InFile,
    *,
    by: str | Callable[[Row], object],
    size: int = DEFAULT_CHUNK_SIZE,
    **options: Unpack[SplitOptions],
) -> Callable[[Callable[Concatenate[K, list[Row], P], R]], Split[Concatenate[K, list[Row], P], R]]:
    """`function(database, rows)` runs for each value of `by` in a slice. A shard's result lists the return values."""
    validate_slice_size(size)
    if isinstance(by, str) and by not in source.column_names:
        raise DefinitionError(f"The template has no column {by!r}. {suggest_names(by, source.column_names)}")
    get_database = itemgetter(by) if isinstance(by, str) else make_synchronous(by)

    def route_rows(chunk: files.Reader, call: BoundCall) -> list[Any]:
        rows_by_database = defaultdict(list)
        for row in chunk:
            rows_by_database[get_database(row)].append(row)
        return [call(database, rows) for database, rows in rows_by_database.items()]

    return lambda function: _declare_split(
        flow, RecipeFunction(function, "database", "rows"), source, size, options, route_rows
    )


def reconcile[**P, R](
    flow: Flow,
    left: InFile,
    right: InFile,
    *,
    on: Sequence[str] | str,
    ignore: Sequence[str] = (),
    **options: Unpack[NodeOptions],
) -> Callable[[Callable[Concatenate[files.Comparison, P], R]], Node[Concatenate[files.Comparison, P], R]]:
    """`function(comparison)` receives the missing, extra and differing rows of two files, matched by `on`."""

    def declare_node(user_function: Callable[..., Any]) -> Any:
        function = RecipeFunction(user_function, "comparison")
        named_options = function.add_default_name(options)
        left_watcher = FileWatcher(flow, left, named_options, "watch_left")
        right_watcher = FileWatcher(flow, right, named_options, "watch_right")

        def compare_files(ctx: Context, call: BoundCall) -> Any:
            left.wait_until_complete(ctx)  # so that polling for one file does not validate the other each time
            right.wait_until_complete(ctx)
            (left_item,) = left_watcher.start_watching(ctx, left.wait_until_valid(ctx))
            (right_item,) = right_watcher.start_watching(ctx, right.wait_until_valid(ctx))
            versions = left_item.get_file_version(), right_item.get_file_version()
            with detect_replacement(left_item), detect_replacement(right_item):
                comparison = files.compare(
                    *versions, left.template, on=on, right_template=right.template, ignore=ignore
                )
            return call(comparison)

        return _declare_node(flow, function, compare_files, options)

    return declare_node


def _declare_node(
    flow: Flow, function: RecipeFunction, body: Callable[[Context, BoundCall], Any], options: NodeOptions
) -> Any:
    node = flow.node(function.wrap(body, return_type=function.return_annotation), **options)
    return node.called_as(function.function)


def _declare_split(
    flow: Flow,
    function: RecipeFunction,
    source: InputSpec,
    chunk_size: int | None,
    options: SplitOptions,
    process: Callable[[files.Reader, BoundCall], Any] | None = None,
) -> Any:
    def run_shard(ctx: Context, call: BoundCall, item: InputVersion) -> Any:
        with source.open_in_shard(item, ctx) as reader:
            return process(reader, call) if process else call(reader)

    options = function.add_default_name(options)
    watcher = FileWatcher(flow, source, options)
    node = flow.split(lambda ctx: watcher.start_watching(ctx, source.list_items(ctx, chunk_size)), **options)
    return_type = Any if process else function.return_annotation
    node.shard(function.wrap(run_shard, item_type=InputVersion, return_type=return_type))
    return node.called_as(function.function)
