"""The flows that this process knows, from their code or from a definition that another process has stored."""

from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

from celeryflow.domain.config import RuntimeConfig, Worker
from celeryflow.domain.reports import FlowRow
from celeryflow.domain.snapshot import RunSnapshot
from celeryflow.domain.state import RunRow
from celeryflow.engine.core import activation, calendars
from celeryflow.engine.core.flow_view import FlowView as FlowView
from celeryflow.engine.core.flow_view import load_history
from celeryflow.engine.core.isolation import CallFailed, CallPending, Isolator
from celeryflow.engine.core.ports import Clock
from celeryflow.errors import DefinitionError, NotFound
from celeryflow.model.code import FlowCode, NodeCode
from celeryflow.model.compatibility import find_incompatibility
from celeryflow.model.history import FlowHistory
from celeryflow.model.names import suggest_names
from celeryflow.model.needs import check_need, check_no_cycle
from celeryflow.model.specs import FlowSpec, NodeSpec
from celeryflow.store.database import Database
from celeryflow.store.transaction import Store, Transaction

_VIEW_TTL_SECONDS = 5  # for a process that reads views without checking the config version
_PUBLISH_WAIT_SECONDS = 2.0


type _Role = Literal["client", "starting worker", "sweeper"]


class _CachedView(NamedTuple):
    view: FlowView
    config_version: float
    expires_at: float


class Catalog:
    def __init__(
        self,
        database: Database,
        clock: Clock,
        names: Collection[str],
        build: Callable[[str], FlowCode],
        isolator: Isolator,
    ) -> None:
        self.names, self.isolator = names, isolator
        self.config_version = -1.0  # every change of a flow's history or calendar increases the stored one
        self._database, self._clock, self._build = database, clock, build
        self._specs: dict[str, FlowSpec] = {}
        self._options: dict[tuple[str, str], dict[str, NodeSpec]] = {}
        self._node_codes: dict[tuple[str, str, str], NodeCode] = {}
        self._first_seen: dict[str, float] = {}
        self._registered_digests: set[str] = set()
        self._checked_digests: set[str] = set()
        self._views: dict[str, _CachedView] = {}
        self._started_at: float | None = None

    def get_code(self, flow: str) -> FlowCode | None:
        return self._build(flow) if flow in self.names else None

    def list_codes(self) -> list[FlowCode]:
        return [self._build(flow) for flow in self.names]

    def get_spec(self, flow: str, digest: str) -> FlowSpec:
        if (code := self.get_code(flow)) and code.spec.digest == digest:
            return code.spec
        if digest not in self._specs:
            self._specs[digest] = self._database.flows.get_spec(digest).one
        return self._specs[digest]

    def get_options(self, spec: FlowSpec) -> Mapping[str, NodeSpec]:
        """A run keeps its graph, but the deployed options of its nodes, such as a time limit or a queue, apply."""
        code = self.get_code(spec.name)
        if code is None or code.spec is spec:
            return spec.nodes
        if (key := (spec.digest, code.spec.digest)) not in self._options:
            pairs = ((stored, code.spec.nodes.get(name, stored)) for name, stored in spec.nodes.items())
            self._options[key] = {old.name: new if new.sharded == old.sharded else old for old, new in pairs}
        return self._options[key]

    def make_snapshot(self, run: RunRow, config: RuntimeConfig) -> RunSnapshot:
        spec = self.get_spec(run.flow, run.definition)
        return RunSnapshot(run, spec, self.get_options(spec), config, run.flow in self.names)

    def get_node_code(self, spec: FlowSpec, node: str, config: RuntimeConfig) -> NodeCode | None:
        """Return this process's code for `node` in a run of version `spec`, or None if it is not compatible."""
        code = self.get_code(spec.name)
        if code is None or code.spec is spec:
            return code.nodes[node] if code else None
        if (key := (spec.digest, code.spec.digest, node)) not in self._node_codes:
            if find_incompatibility(spec, code.spec, node, trusts_removals=False):
                queue = config.resolve_queue(spec.nodes[node].queue, spec.nodes[node].site)
                workers = [each for each in config.workers if each.profile.definitions.get(spec.name) == spec.digest]
                if any(worker.serves(queue) for worker in workers) or self.find_incompatibility(spec, code.spec, node):
                    return None
                return code.adapt_node(node, spec)  # not cached, since a worker of the run's version takes precedence
            self._node_codes[key] = code.adapt_node(node, spec)
        return self._node_codes[key]

    def find_incompatibility(self, run: FlowSpec, code: FlowSpec, node: str) -> str | None:
        """Return why version `code` cannot execute `node` in a run of version `run`, even as the only version."""
        if run.digest == code.digest or not (reason := find_incompatibility(run, code, node, trusts_removals=False)):
            return None
        is_newer = self._get_first_seen(code.digest) > self._get_first_seen(run.digest)
        return find_incompatibility(run, code, node, trusts_removals=True) if is_newer else reason

    def get_view(self, flow: str) -> FlowView:
        if (code := self.get_code(flow)) and code.timeline is None:
            return FlowView(code.spec, None)
        now, version, cached = self._clock.now(), self.config_version, self._views.get(flow)
        is_current = cached and cached.config_version == version and now <= cached.expires_at
        if cached is None or not is_current or (code and code.spec is not cached.view.spec):
            cached = self._views[flow] = _CachedView(self._load_view(flow, code), version, now + _VIEW_TTL_SECONDS)
        return cached.view

    def preview_view(self, code: FlowCode) -> FlowView:
        """Return the view that would apply if `code` were deployed now. Nothing is written."""
        database, name, now = self._database, code.spec.name, self._clock.now()
        row = database.reports.list_flows([name]).first
        history = activation.plan_activation(database, code.spec, row, partial(self.get_spec, name), now).history
        if history is None or code.timeline is None:
            return FlowView(code.spec, None)
        return FlowView.create(
            code.spec, history, calendars.preview_calendar(database, history, code.timeline.calendar, now)
        )

    def get_spec_for_new_runs(self, code: FlowCode, config: RuntimeConfig) -> FlowSpec:
        """Return this process's definition, unless a live worker has a newer one."""
        name = code.spec.name
        if code.spec.digest not in self._checked_digests:
            self.register([code])
            check_needs([code.spec], lambda flow: self.get_view(flow).spec)
            self._checked_digests.add(code.spec.digest)
        if all(worker.profile.definitions.get(name) in (None, code.spec.digest) for worker in config.workers):
            return code.spec
        with self._database.transaction(writes=False) as tx:
            digest = _find_newest_digest(tx, {code.spec.digest, *list_digests(self.list_consuming_workers(tx), name)})
        newest = self.get_spec(name, digest)
        if newest.key_format != code.spec.key_format:
            raise DefinitionError(
                f"A worker has a newer version of flow {name!r} with another period, zone or partitions, so its "
                "keys mean something else. Restart this process with that version."
            )
        return newest

    def register(self, codes: Iterable[FlowCode], *, again: bool = False) -> None:
        """Store these definitions. One becomes current if no live worker has its flow.

        A worker that starts passes `again`, and then counts as live itself.
        """
        pending = [code for code in codes if again or code.spec.digest not in self._registered_digests]
        if not pending:
            return
        self._activate_newest(pending, "starting worker" if again else "client")
        self._registered_digests.update(code.spec.digest for code in pending)
        for code in (code for code in pending if code.spec.has_calendar):
            publish = partial(self.publish_calendar, code)
            if again:
                with suppress(CallPending, CallFailed):  # a worker must start anyway; the scheduler reports the error
                    self.isolator.call((code.spec.name, "publish"), publish, wait_seconds=_PUBLISH_WAIT_SECONDS)
            elif not list_digests(self.list_consuming_workers(self._database), code.spec.name):
                publish()

    def follow_workers(self, codes: Collection[FlowCode]) -> None:
        """Make the newest version that a live worker has current. After a rollback, that is an older one."""
        self._activate_newest(codes, "sweeper")

    def publish_calendar(self, code: FlowCode) -> Exception | None:
        """Return the error that the calendar raises for today, if any."""
        if not (code.timeline and code.timeline.calendar):
            return None
        now, get_spec = self._clock.now(), partial(self.get_spec, code.spec.name)
        self._started_at = self._started_at or now
        error = calendars.publish_calendar(
            self._database, code.spec, code.timeline.calendar, get_spec, self._started_at, now
        )
        self._views.pop(code.spec.name, None)
        return error

    def _activate_newest(self, codes: Collection[FlowCode], role: _Role) -> None:
        specs, now = {code.spec.name: code.spec for code in codes}, self._clock.now()
        with self._database.transaction() as tx:
            unchanged = {row.name for row in tx.reports.list_flows(specs.keys()) if _is_current(row, specs[row.name])}
            if not (names := sorted(specs.keys() - unchanged)):
                return
            for name in names:
                activation.lock_schedule(tx, name)
            rows, workers = {row.name: row for row in tx.reports.list_flows(names)}, self.list_consuming_workers(tx)
            has_new_history = False
            for name in names:
                row, get_spec = rows.get(name), partial(self.get_spec, name)
                tx.flows.add_definition(specs[name], now)
                current, live = get_spec(row.definition) if row else None, list_digests(workers, name)
                if candidates := _select_candidates(tx, specs[name], current, live, role):
                    newest = get_spec(_find_newest_digest(tx, candidates))
                    if row is None or not _is_current(row, newest):
                        if row and current and current.timeline:
                            calendars.release_publisher(tx, load_history(row, get_spec), now)
                        activation.activate(tx, newest, row, get_spec, now)
                        has_new_history |= bool(newest.timeline or (current and current.timeline))
            if has_new_history:
                tx.system.bump_config_version()
        self._views.clear()

    def _get_first_seen(self, digest: str) -> float:
        """A version that was never stored is newer than all others."""
        if digest not in self._first_seen:
            if (first_seen := self._database.deployments.get_first_seen(digest).first) is None:
                return float("inf")
            self._first_seen[digest] = first_seen
        return self._first_seen[digest]

    def list_consuming_workers(self, tx: Store) -> list[Worker]:
        """A worker that is shutting down has no queues, so its version does not apply to new runs."""
        now = self._clock.now()
        return [
            worker for worker in tx.system.list_workers() if worker.lease_expires_at > now and worker.profile.queues
        ]

    def _load_view(self, flow: str, code: FlowCode | None) -> FlowView:
        row, own_calendar = (
            self._database.reports.list_flows([flow]).first,
            code.timeline.calendar if code and code.timeline else None,
        )
        deployed = row and self.get_spec(flow, row.definition)
        if code and (deployed is None or deployed.key_format != code.spec.key_format):
            return FlowView.create(code.spec, FlowHistory.create(code.spec), own_calendar)
        if row is None or deployed is None:
            names = {*self.names, *(other.name for other in self._database.reports.list_flows())}
            raise NotFound(f"There is no flow {flow!r} in this app or in its database. {suggest_names(flow, names)}")
        if deployed.timeline is None:
            return FlowView(deployed, None)
        history, calendar = load_history(row, partial(self.get_spec, flow)), None
        if any(segment.spec and segment.spec.has_calendar for segment in history.segments):
            calendar = calendars.StoredCalendar.load(self._database, flow).to_function(flow, own_calendar)
        return FlowView.create(code.spec if code else deployed, history, calendar)


def check_needs(specs: Collection[FlowSpec], get_spec: Callable[[str], FlowSpec]) -> None:
    try:
        for spec in specs:
            for _, need in spec.all_needs:
                check_need(spec, need, get_spec(need.flow))
        check_no_cycle([spec for spec in specs if spec.all_needs], get_spec)
    except NotFound as error:
        raise DefinitionError(
            f"Flow {spec.name!r} has a need that cannot be met. {error} "
            "If it belongs to another app, start a worker of that app first."
        ) from None


def _select_candidates(
    tx: Transaction, own: FlowSpec, current: FlowSpec | None, live: set[str], role: _Role
) -> set[str]:
    """A sweeper's worker is among the `live` ones unless it is shutting down, and then its version must not count."""
    if current is None:
        return live | {own.digest}
    if role == "sweeper":
        return live
    activation.check_key_format(tx, own, current)
    is_candidate = role == "starting worker" or not live or own.key_format != current.key_format
    return live | {own.digest} if is_candidate else live


def _is_current(row: FlowRow, spec: FlowSpec) -> bool:
    return row.definition == spec.digest and (row.history is not None or spec.timeline is None)


def list_digests(workers: Iterable[Worker], flow: str) -> set[str]:
    return {digest for worker in workers if (digest := worker.profile.definitions.get(flow))}


def _find_newest_digest(tx: Transaction, digests: set[str]) -> str:
    return next(iter(digests)) if len(digests) == 1 else tx.flows.find_newest_definition(digests).one
