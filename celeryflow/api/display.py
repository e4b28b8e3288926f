"""A run's values as plain data for the dashboard and the command line, with declared secrets masked.

Unlike `Run.params` and `Run.result()`, these work in a process that has not loaded the values' classes.
"""

from typing import Any

from celeryflow.api.run import Run
from celeryflow.api.status import Shards
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.runs.keys import get_run
from celeryflow.engine.runs.params import get_params_codec
from celeryflow.engine.runs.results import get_codecs, read_result_text


def get_masked_params(engine: Engine, run: Run) -> Any:
    text = engine.inspection.get_inputs([get_run(engine, run.flow, run.key).id]).one.params
    return get_params_codec(engine.catalog.get_code(run.flow)).decode_masked(text or "{}")


def get_masked_item(shards: Shards, index: int) -> Any:
    """Return None if the shard has been deleted."""
    return shards._get_masked_item(index)


def get_masked_result(engine: Engine, run: Run, node: str | None) -> Any:
    row = get_run(engine, run.flow, run.key)
    spec = engine.catalog.get_spec(run.flow, row.definition)
    name = spec.end_nodes[0] if node is None and len(spec.end_nodes) == 1 else node
    if name is None or name not in spec.nodes or row.pruned:
        return run.result(node)  # raises the error that explains why there is no result
    # run.result() raises unless the node was skipped, or has succeeded since the first query.
    while not (stored := engine.inspection.get_result(run.flow, run.key, name).first):
        if run.result(name) is None:
            return None
    return get_codecs(engine, run.flow, name).result.decode_masked(read_result_text(engine, row.id, name, stored[2]))
