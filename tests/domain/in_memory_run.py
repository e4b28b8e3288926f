"""Applies events to a run in memory, as a unit of work does with stored rows."""

from copy import deepcopy, replace
from random import Random

from celeryflow.domain.completion import AttemptEnded
from celeryflow.domain.config import RuntimeConfig
from celeryflow.domain.effects import AddCondition, SetEdge
from celeryflow.domain.lifecycle import RunCreated
from celeryflow.domain.outcomes import Failed, Succeeded
from celeryflow.domain.reset import NodesReset, NodesRestarted
from celeryflow.domain.snapshot import RunSnapshot, Transition
from celeryflow.domain.state import RunRow, Step, StepKey, StepState
from celeryflow.domain.transitions import apply_event
from celeryflow.model.specs import EdgeSpec, FlowSpec, NodeSpec
from celeryflow.states import EdgeState

NOW = 1_000.0


def make_spec(edges="", options=None, **flow_options):
    """`edges` is like "a>b b>c:failed d", with parents first. `options` has NodeSpec fields by node."""
    names, edge_specs = {}, []
    for item in edges.split():
        path, _, kind = item.partition(":")
        names |= dict.fromkeys(endpoints := path.split(">"))
        if len(endpoints) == 2:
            edge_specs.append(EdgeSpec(*endpoints, kind or "plain"))
    nodes = {name: NodeSpec(name, **{"queue": "celery", **(options or {}).get(name, {})}) for name in names}
    return FlowSpec("flow", nodes, tuple(edge_specs), **flow_options)


def start_run(edges, options=None, *, config=None, dependencies=(), backfill_id=None, **flow_options):
    run = InMemoryRun(make_spec(edges, options, **flow_options), config, backfill_id)
    run.apply(RunCreated(dependencies))
    return run


class InMemoryRun:
    def __init__(self, spec, config=None, backfill_id=None):
        row = RunRow(1, spec.name, "key", "digest", NOW, "", backfill_id, NOW, unfinished_node_count=len(spec.nodes))
        self.snapshot = RunSnapshot(row, spec, spec.nodes, config or RuntimeConfig())
        for name, incoming in spec.incoming.items():
            self.snapshot.steps[StepKey(name)] = Step(1, name, 0, spec.name, unresolved_edge_count=len(incoming))
            self.snapshot.lanes[name] = []
        self.edges = {(edge.source, edge.target): EdgeState.UNCHECKED for edge in spec.edges}
        self.effects = []  # of the latest event
        self.now, self._random = NOW, Random(0)

    @property
    def row(self):
        return self.snapshot.run

    @property
    def states(self):
        return {key.node: step.state for key, step in self.snapshot.steps.items() if not key.lane}

    def get_step(self, node, lane=0):
        return self.snapshot.steps[node, lane]

    def get_lanes(self, node):
        return [self.snapshot.steps[key] for key in self.snapshot.lanes[node]]

    def get_effects(self, effect_type):
        return [effect for effect in self.effects if isinstance(effect, effect_type)]

    def get_added_condition(self):
        [effect] = self.get_effects(AddCondition)
        return effect.condition

    def apply(self, event):
        """Every event in these tests is also a check that `apply_event` does not modify its input."""
        snapshot = self.snapshot
        before = deepcopy((snapshot.run, snapshot.steps, snapshot.lanes))
        transition = apply_event(snapshot, event, self.now, self._random)
        assert isinstance(transition, Transition)
        assert (snapshot.run, snapshot.steps, snapshot.lanes) == before
        snapshot.run, self.effects = transition.run, transition.effects
        snapshot.steps |= transition.steps
        for node, keys in transition.lanes.items():
            for key in set(snapshot.lanes[node]) - set(keys):
                del snapshot.steps[key]
            snapshot.lanes[node] = keys
        self.edges |= {(effect.source, effect.target): effect.state for effect in self.get_effects(SetEdge)}
        return transition

    def claim(self, node, lane=0):
        """The claim is SQL, not an event. A parked step is admitted first."""
        step = self.get_step(node, lane)
        assert step.state in (StepState.QUEUED, StepState.PARKED)
        claimed = replace(step, state=StepState.RUNNING, token="token", worker="w#1", started_at=self.now, has_run=True)
        self.snapshot.steps[step.key] = claimed

    def execute(self, node, outcome, lane=0, **event_fields):
        self.claim(node, lane)
        return self.apply(AttemptEnded(StepKey(node, lane), outcome, **event_fields))

    def succeed(self, *nodes):
        for node in nodes:
            self.execute(node, Succeeded("1"))

    def fail(self, node, *, retryable=False):
        self.execute(node, Failed("ValueError", retryable=retryable))

    def reset(self, *nodes, is_rerun=False, approved=(), resumed=(), dependencies=(), conditions=()):
        spec = self.snapshot.spec
        names = spec.get_with_descendants(nodes)
        restarted = (names - set(resumed)) | ({None} if names.issuperset(spec.roots) else set())
        edges = [(*edge, state) for edge, state in self.edges.items()]
        self.apply(NodesReset(names, is_rerun, approved, resumed, restarted, dependencies, conditions, edges))
        return names

    def restart(self, *nodes, **reset_options):
        self.apply(NodesRestarted(self.reset(*nodes, **reset_options), {}))
