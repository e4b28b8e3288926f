"""The reference model: random graphs and their expected results. It follows the manual, and imports no engine code."""

import zlib
from dataclasses import dataclass, field

STATE_BY_ACTION = {"return": "succeeded", "skip": "skipped", "fail": "failed", "raise": "failed"}
# The columns are for a source that is succeeded, failed or upstream_failed, and skipped.
EDGE_STATES_BY_KIND = {
    "plain": ("satisfied", "blocked", "unsatisfied"),
    "when true": ("satisfied", "blocked", "unsatisfied"),
    "when false": ("unsatisfied", "blocked", "unsatisfied"),
    "failed": ("unsatisfied", "satisfied", "unsatisfied"),
    "always": ("satisfied", "satisfied", "satisfied"),
}
COLUMN_BY_SOURCE_STATE = {"succeeded": 0, "failed": 1, "upstream_failed": 1, "skipped": 2}


@dataclass
class NodeModel:
    name: str
    edges: dict[str, str] = field(default_factory=dict)  # the kind, by parent
    join: str = "all"
    action: str = "return"
    shard_actions: list[str] | None = None
    has_merge: bool = True
    transient_failure_count: int = 0  # how often the node, and each of its shards, fails before its action
    seconds: float = 0.0
    options: dict = field(default_factory=dict)  # those that must not affect the result


@dataclass
class ExpectedResult:
    nodes: dict[str, str] = field(default_factory=dict)
    edges: dict[tuple[str, str], str] = field(default_factory=dict)
    values: dict[str, object] = field(default_factory=dict)
    started: set[str] = field(default_factory=set)

    @property
    def state(self):
        return "failed" if "failed" in self.nodes.values() else "succeeded"


def compute_value(name, inputs, item=None):
    """Return the result of a node or shard: a checksum of all its inputs."""
    return zlib.crc32(repr((name, sorted(inputs.items()), item)).encode())


def predict_result(nodes, lost_nodes=()):
    """`lost_nodes` names the nodes that failed because they lost too many attempts."""
    expected = ExpectedResult()
    for node in nodes:
        name, shard_actions = node.name, node.shard_actions or ()
        edge_states = [
            EDGE_STATES_BY_KIND[kind][COLUMN_BY_SOURCE_STATE[expected.nodes[parent]]]
            for parent, kind in node.edges.items()
        ]
        expected.edges |= {(parent, name): state for parent, state in zip(node.edges, edge_states, strict=True)}
        if "blocked" in edge_states:
            state = "upstream_failed"
        elif edge_states and not {"any": any, "all": all}[node.join](each == "satisfied" for each in edge_states):
            state = "skipped"
        else:
            expected.started.add(name)
            state = STATE_BY_ACTION[node.action]
            if name in lost_nodes or (state == "succeeded" and {"fail", "raise"} & set(shard_actions)):
                state = "failed"
        expected.nodes[name] = state
        if state == "succeeded":
            inputs = {parent: expected.values.get(parent) for parent in node.edges}
            shard_values = [
                compute_value(name, inputs, item) for item, each in enumerate(shard_actions) if each == "return"
            ]
            expected.values[name] = compute_value(name, inputs) if node.shard_actions is None else shard_values
    return expected


def generate_graph(random, max_node_count=8):
    """Return nodes in topological order. Half of the graphs have no failures, so that their deep nodes run too."""
    has_failures, nodes = random.random() < 0.5, []
    kinds = ["plain"] * 6 + ["when true", "always"] + ["when true", "when false", "failed", "always"] * has_failures

    def choose_action(failure_rate):
        is_unsuccessful = has_failures and random.random() > 1 - failure_rate
        return random.choice(["skip", "fail", "raise"]) if is_unsuccessful else "return"

    for index in range(random.randint(1, max_node_count)):
        parents = random.sample(nodes, min(len(nodes), random.choice([0, 1, 1, 1, 2, 2, 3])))
        edges = {parent.name: random.choice(kinds) for parent in parents}
        node = NodeModel(f"n{index}", edges, random.choice(["all", "any"]))
        node.action, node.transient_failure_count = choose_action(0.25), random.choice([0, 0, 0, 1, 2])
        if random.random() > 0.75:
            node.shard_actions = [choose_action(0.1) for _ in range(random.choice([0, 1, 2, 3, 5, 12]))]
            node.has_merge, node.transient_failure_count = random.random() < 0.7, min(node.transient_failure_count, 1)
            node.options["parallelism"] = random.choice([None, 1, 2, 3])
        nodes.append(node)
    return nodes
