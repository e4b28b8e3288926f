"""Recipes that write. Shards write parts, the merge publishes them, and a following node removes them."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import Any, Concatenate, Unpack

from celeryflow.api.context import Context
from celeryflow.api.flow import Flow
from celeryflow.api.node import Split
from celeryflow.errors import DefinitionError
from celeryflow.files import FileError
from celeryflow.model.declarations import NodeOptions, SplitOptions
from celeryflow.recipes.function import BoundCall, RecipeFunction, select_placement_options
from celeryflow.recipes.outputs import Exported, OutFile, OutFolder
from celeryflow.recipes.staging import Rows, StagingArea

# Returns a shard's rows, grouped by the name of their output file.
type RowProducer = Callable[[Context, BoundCall, Any], Iterable[tuple[str, Rows]]]


def export_file[**P, R: Rows](
    flow: Flow, target: OutFile, **options: Unpack[NodeOptions]
) -> Callable[[Callable[P, R]], Split[P, R]]:
    """`function()` yields the rows of one file. The node's result is an `Exported`."""
    return lambda function: declare_export(
        flow,
        target,
        RecipeFunction(function),
        lambda: [None],
        Any,
        lambda ctx, call, _: [("", call())],
        {"parallelism": 1, **options},
    )


def export_parts[T, **P, R: Rows](
    flow: Flow, target: OutFile, *, over: Iterable[Any] | Callable[..., Iterable[Any]], **options: Unpack[SplitOptions]
) -> Callable[[Callable[Concatenate[T, P], R]], Split[Concatenate[T, P], R]]:
    """`function(source)` yields rows, as a shard for each item of `over`. They form one file, in that order.

    `over` may be a function, which takes ctx and parents like a split. The node's result is an `Exported`.
    """
    if isinstance(over, str) or not (callable(over) or isinstance(over, Iterable)):
        raise DefinitionError(f"over= takes a list such as ['east', 'west'], or a function; got {over!r:.80}.")
    items = [] if callable(over) else list(over)
    list_items = over if callable(over) else lambda: items

    def declare_node(user_function: Callable[..., Any]) -> Any:
        function = RecipeFunction(user_function, "source")
        item_type = function.recipe_parameters[0].annotation
        return declare_export(
            flow, target, function, list_items, item_type, lambda ctx, call, item: [("", call(item))], options
        )

    return declare_node


def declare_export(
    flow: Flow,
    target: OutFile | OutFolder,
    function: RecipeFunction,
    list_items: Callable[..., Iterable[Any]],
    item_type: Any,
    produce_rows: RowProducer,
    options: SplitOptions,
) -> Any:
    options = function.add_default_name(options)
    node_name = options["name"]

    def get_staging_area(ctx: Context) -> StagingArea:
        return StagingArea(target.render_directory(ctx), ctx, node_name)

    def start_export(ctx: Context, call: BoundCall) -> Any:
        items = call()  # first, since it may suspend the node
        get_staging_area(ctx).remove_generations(ctx.generation - 1)
        return items

    def write_parts(ctx: Context, call: BoundCall, item: Any) -> list[tuple[str, str]]:
        staging = get_staging_area(ctx)
        with staging.clean_up_if_superseded():
            outputs = produce_rows(ctx, call, item)
            return [(name, staging.write_part(rows, target.template, target.rounding)) for name, rows in outputs]

    def publish_files(results: Iterator[Any], ctx: Context) -> Any:
        staging, parts = get_staging_area(ctx), defaultdict(list)
        for shard_result in results:
            for file_name, part_name in shard_result:
                parts[file_name].append(part_name)
        with staging.clean_up_if_superseded():
            try:
                return target.publish(parts, staging, ctx)
            except FileError as error:
                if error.kind not in ("unavailable", "changed"):
                    raise
            return target.publish(parts, staging, ctx)  # one store of a failover failed, and the other has the parts

    def remove_parts(ctx: Context) -> None:
        get_staging_area(ctx).remove_generations(ctx.generation)

    publish_files.__annotations__["return"] = Exported if isinstance(target, OutFile) else list[Exported]
    node = flow.split(RecipeFunction(list_items).wrap(start_export), **options)
    node.shard(function.wrap(write_parts, item_type=item_type))
    node.merge(publish_files)
    # A separate node, since the merge needs the parts until its success is recorded.
    cleanup_options: NodeOptions = {
        "name": f"{node_name}_tidy",
        "after": [node],
        "max_retries": 8,
        "autoretry_for": Exception,
        "rerun": "auto",
        **select_placement_options(options),
    }
    flow.node(remove_parts, **cleanup_options)
    return node.called_as(function.function)
