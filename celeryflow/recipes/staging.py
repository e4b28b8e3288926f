"""The hidden directory in which one generation of an export is assembled.

Every attempt writes parts under unique names, and only those named in recorded results are merged, so none is
duplicated. A merged file is moved out of the directory. The next generation starts by removing the directory, so a
superseded attempt has nothing to move.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any
from uuid import uuid4

import pyarrow as pa

from celeryflow import files
from celeryflow.api.context import Context
from celeryflow.errors import Fail
from celeryflow.files import storage
from celeryflow.states import NodeState

Row = dict[str, Any]
Rows = Iterable[Mapping[str, Any] | pa.RecordBatch | pa.Table]


class StagingArea:
    def __init__(self, directory: str, ctx: Context, node: str) -> None:
        self._ctx, self._node = ctx, node
        node_digest = hashlib.sha256(f"{ctx.flow}/{ctx.key}/{node}".encode()).hexdigest()[:20]
        self._prefix = f"{directory.removesuffix('/')}/.celeryflow-{node_digest}"
        self._manifest_url = f"{self._prefix}.json"

    def get_url(self, name: str) -> str:
        return f"{self._prefix}-{self._ctx.generation}/{name}"

    def write_part(self, rows: Rows, template: files.TemplateLike, rounding: str | None) -> str:
        """Return the part's name. It is mirrored, since its shard is not repeated if a store fails."""
        if not isinstance(rows, Iterable) or isinstance(rows, Mapping | str):
            raise Fail(f"Node {self._node!r} returned a {type(rows).__name__}. Yield its rows, or return a list.")
        name = uuid4().hex
        with files.write_part(self.get_url(name), template, rounding=rounding, mirror=True) as part:
            if isinstance(rows, files.Reader):
                part.write_rows(rows)  # copies by column
                return name
            for row in [rows] if isinstance(rows, pa.RecordBatch | pa.Table) else rows:
                if isinstance(row, pa.RecordBatch | pa.Table):
                    part.write_batch(row)
                else:
                    part.write(row)
        return name

    def write_manifest(self, names: list[str]) -> None:
        """Record the names of the files that are about to be published, since a rerun may produce fewer."""
        temporary_url = self.get_url(uuid4().hex)
        storage.write_bytes(temporary_url, json.dumps(names).encode())
        storage.move(temporary_url, self._manifest_url)

    def read_manifest(self) -> list[str]:
        is_rerun = self._ctx.generation > 1 and storage.exists(self._manifest_url)
        return list(json.loads(storage.read_bytes(self._manifest_url))) if is_rerun else []

    @contextmanager
    def clean_up_if_superseded(self) -> Iterator[None]:
        """A superseded attempt may write after the directory was removed, so it removes the directory again."""
        try:
            yield
        finally:
            status = self._ctx.run.nodes[self._node]
            if status.generation > self._ctx.generation or status.state in (NodeState.SUCCEEDED, NodeState.SKIPPED):
                storage.discard_folder(self.get_url(""))

    def fail_if_superseded(self) -> None:
        status = self._ctx.run.nodes[self._node]
        if status.generation != self._ctx.generation or status.state.ended:
            raise Fail("A rerun or a cancellation has superseded this attempt, so it publishes nothing.")

    def remove_generations(self, last_generation: int) -> None:
        for generation in range(1, last_generation + 1):
            storage.discard_folder(f"{self._prefix}-{generation}")
