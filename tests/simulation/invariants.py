"""The invariants that are checked after every commit, in every body, and at the end. They read the tables directly."""

import json
from collections import Counter
from contextlib import contextmanager

import sqlalchemy as sa

from tests.simulation.flow_builder import PLANNED_ERROR, ExecutionHook, strip_signature
from tests.simulation.model import predict_result

LIMIT_NAME, LIMIT_SIZE = "pool", 2
MAX_LOST_ATTEMPTS = 3

_ENDED_STATES = {"succeeded", "failed", "skipped", "upstream_failed", "cancelled"}
_IS_UNFINISHED = t"s.state NOT IN ('succeeded', 'failed', 'skipped', 'upstream_failed', 'cancelled')"
_SELECT_NODES = t"""
    SELECT (SELECT key FROM celeryflow_runs WHERE id = run_id), node, state, generation, attempt, result
    FROM celeryflow_steps WHERE lane = 0 AND flow = 'graph'"""
_SELECT_RUNS_WITH_WRONG_COUNTERS = t"""
    SELECT key FROM celeryflow_runs r WHERE (unfinished_node_count, in_progress_step_count) <> (
        SELECT count(*) FILTER (WHERE lane = 0), count(*) FILTER (WHERE s.state <> 'pending')
        FROM celeryflow_steps s WHERE run_id = r.id AND {_IS_UNFINISHED})"""
_SELECT_RUNS_IN_FLIGHT = t"""
    SELECT DISTINCT run_id FROM celeryflow_steps WHERE flow = 'graph' AND state IN ('queued', 'running')"""
_SELECT_SUCCEEDED_SHARDS = t"""
    SELECT key, node, number, result FROM celeryflow_shards s JOIN celeryflow_runs ON id = run_id
    WHERE s.state = 'succeeded'"""
_SELECT_LEDGER = t"SELECT unit, generation, signature FROM ledger"
_INSERT_LEDGER_ROW = sa.text("INSERT INTO ledger VALUES (:unit, :generation, :signature)")
# Simulated workers do not deliver events, so those stay in the outbox.
_SELECT_LEAKS = t"""
    SELECT 'a slot' FROM celeryflow_steps WHERE admission_key IS NOT NULL OR assigned_worker IS NOT NULL
    UNION SELECT 'a token' FROM celeryflow_steps WHERE token IS NOT NULL
    UNION SELECT 'a step that is ' || state FROM celeryflow_steps s WHERE {_IS_UNFINISHED}
    UNION SELECT 'a nonzero counter' FROM celeryflow_runs
        WHERE unfinished_node_count <> 0 OR in_progress_step_count <> 0
    UNION SELECT 'a revoked attempt' FROM celeryflow_revoked_attempts
    UNION SELECT 'a run slot' FROM celeryflow_run_slots
    UNION SELECT 'an outbox entry of kind ' || kind FROM celeryflow_outbox WHERE kind <> 'event'
    UNION SELECT 'an unmet condition' FROM celeryflow_wait_conditions WHERE NOT is_met"""


class InvariantChecker(ExecutionHook):
    """Violations are collected rather than raised, since the engine would treat an exception as a node's failure."""

    def __init__(self, nodes, max_active_runs):
        self.cluster, self._max_active_runs = None, max_active_runs
        self.nodes = {node.name: node for node in nodes}
        self.violations = []
        self.execution_counts = Counter()
        self.was_reset = False  # an operator has cancelled, retried or rerun a run, or commits were lost
        self._executing = {}  # the options of the node whose body is executing, by thread
        self._first_results = {}

    def expect(self, condition, violation):
        if not condition and violation not in self.violations:
            self.violations.append(violation)
            self.cluster.loop.trace(f"VIOLATION {violation}")

    @contextmanager
    def wrap_execution(self, node, ctx, role):
        cluster, loop, thread = self.cluster, self.cluster.loop, self.cluster.loop.current_thread
        unit = f"{ctx.key}/{node.name}/{role}/{ctx.shard}"
        self.execution_counts[unit] += 1
        attempt = f"attempt {ctx.attempt} of generation {ctx.generation}"
        signature = f"run {ctx.key}, {attempt}, execution {self.execution_counts[unit]}"
        loop.trace(f"executes {unit}, {signature}")
        is_constrained = role in ("node", "shard")
        self._executing[thread] = node.options if is_constrained else {}
        try:
            self._check_capacity(thread.worker)
            exceeded_limit = is_constrained and self.execution_counts[unit] == 1 and node.options.get("time_limit")
            for fraction in (0.6, 0.4) if node.seconds or exceeded_limit else ():
                seconds = exceeded_limit * 3 if exceeded_limit else node.seconds * cluster.random.choice([0, 1, 1])
                loop.sleep(fraction * seconds)
                cluster.timers.fire_due_timers()
            cluster.inject_fault("in body")
            if node.options.get("transactional"):
                loop.sleep(0)
                row = {"unit": unit, "generation": ctx.generation, "signature": signature}
                ctx.connection.execute(_INSERT_LEDGER_ROW, row)
                cluster.inject_fault("in body")
            if not (cluster.database.is_sqlite and thread.transaction_count):
                loop.sleep(0)
            yield signature
        finally:
            del self._executing[thread]

    def check_commit(self):
        rows, miscounted_runs = self.cluster.database.read_each(_SELECT_NODES, _SELECT_RUNS_WITH_WRONG_COUNTERS)
        self.expect(not miscounted_runs, f"the counters of {miscounted_runs} differ from their steps")
        if self._max_active_runs:
            run_count = len(self.cluster.database.read_rows(_SELECT_RUNS_IN_FLIGHT))
            self.expect(run_count <= self._max_active_runs, f"{run_count} runs are in flight, above max_active_runs")
        states = {(run, node): state for run, node, state, *_ in rows}
        for run, node, state, generation, attempt, result in rows:
            if state in ("queued", "running", "sharding", "succeeded"):
                unfinished = [parent for parent in self.nodes[node].edges if states[run, parent] not in _ENDED_STATES]
                self.expect(not unfinished, f"{node} is {state} before its parents {unfinished} have ended")
            first_result = self._first_results.get((run, node, generation))
            if first_result is not None:
                self.expect(first_result == (state, result), f"{node} has two results in one generation")
            elif state == "succeeded":
                self._first_results[run, node, generation] = state, result
                expected = f"attempt {attempt} of generation {generation},"
                self.expect(result is None or expected in result, f"{node} has the result of a revoked attempt")
                self.expect(result is None or f"run {run}," in result, f"{run}/{node} has the result of another run")

    def handle_rollback(self):
        """Lost results are recorded again. A body whose claim was lost continues without a slot."""
        self.was_reset = True
        self._first_results.clear()
        self.check_commit()
        for worker in self.cluster.workers:
            for thread in worker.tasks:
                thread.may_have_lost_slot = True

    def find_leaks(self):
        return [description for (description,) in self.cluster.database.read_rows(_SELECT_LEAKS)]

    def check_ended_run(self, run):
        nodes = dict(run.nodes.items())
        lost_nodes = [name for name in nodes if self._has_exceeded_lost_attempts(run, nodes[name])]
        expected = predict_result(self.nodes.values(), lost_nodes)
        actual = {name: str(node.state) for name, node in nodes.items()}
        self.expect(
            actual == expected.nodes, f"{run} has nodes {actual}, expected {expected.nodes}; error: {run.error}"
        )
        self.expect(run.state == expected.state, f"{run} is {run.state}, expected {expected.state}")
        self.expect(run.edges == expected.edges, f"{run} has edges {run.edges}, expected {expected.edges}")
        if actual != expected.nodes:
            return
        signatures = {}
        for name, value in expected.values.items():
            result = run.result(name)
            self.expect(strip_signature(result) == value, f"{name} has a wrong result")
            if isinstance(result, dict):
                role = "node" if self.nodes[name].shard_actions is None else "merge"
                signatures[f"{run.key}/{name}/{role}/None"] = name, result["signature"]
        for key, name, number, result in self.cluster.database.read_rows(_SELECT_SUCCEEDED_SHARDS):
            if key == run.key:
                signatures[f"{key}/{name}/shard/{number}"] = name, json.loads(result)["signature"]
        executed = {unit.split("/")[1] for unit in self.execution_counts if unit.startswith(f"{run.key}/")}
        unexpected = executed - expected.started
        self.expect(self.was_reset or not unexpected, f"{unexpected} executed, although their edges did not allow it")
        self._check_ledger(run, nodes, signatures)

    def _check_ledger(self, run, nodes, signatures):
        rows = [row for row in self.cluster.database.read_rows(_SELECT_LEDGER) if row[0].startswith(f"{run.key}/")]
        for (unit, _), count in Counter(row[:2] for row in rows).items():
            self.expect(count == 1, f"{unit} was posted {count} times in one generation")
        actual = {
            unit: signature
            for unit, generation, signature in rows
            if generation == nodes[unit.split("/")[1]].generation and "/split/" not in unit
        }
        expected = {
            unit: signature
            for unit, (name, signature) in signatures.items()
            if self.nodes[name].options.get("transactional")
        }
        self.expect(actual == expected, f"the ledger and the results differ in {actual.items() ^ expected.items()}")

    def _has_exceeded_lost_attempts(self, run, node):
        """An unplanned failure is valid only if injected faults have lost more than MAX_LOST_ATTEMPTS attempts."""
        if node.state != "failed" or PLANNED_ERROR in node.error:
            return False
        lost_counts = Counter(each.shard for each in run.history() if each.node == node.name and each.what == "lost")
        return MAX_LOST_ATTEMPTS < max(lost_counts.values(), default=0) <= self.cluster.faults.injected_counts.total()

    def _check_capacity(self, worker):
        # Nothing can stop a body on a worker that was frozen for longer than its lease.
        executing = {
            thread: options
            for thread, options in self._executing.items()
            if not (thread.is_killed or thread.may_have_lost_slot)
        }
        holder_count = sum("limit" in options for options in executing.values())
        self.expect(holder_count <= LIMIT_SIZE, f"{holder_count} bodies ran concurrently under a limit of {LIMIT_SIZE}")
        requested = sum(
            options.get("resources", {}).get("cpu", 0)
            for thread, options in executing.items()
            if thread.worker is worker
        )
        self.expect(
            requested <= worker.cpu_count,
            f"{worker.name} has {worker.cpu_count} CPUs, and ran bodies that requested {requested}",
        )
