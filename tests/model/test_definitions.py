import functools
import inspect
import itertools
from dataclasses import replace
from random import Random

import pytest
from celery import Celery

from celeryflow import CeleryFlow, ConfigurationError, DefinitionError, InvalidInput, NotFound
from celeryflow.model.specs import FlowSpec
from tests.simulation.model import generate_graph, predict_result


@pytest.fixture
def flow(flows):
    return flows.flow("order")


def noop():
    pass


def get_definition_error(flows):
    with pytest.raises(DefinitionError) as error:
        flows.check()
    return str(error.value)


def test_node_is_registered_as_task_only_in_its_own_app(flows, flow):
    flow.node(noop)
    flow.node(noop, name="renamed")

    assert {"order.noop", "order.renamed"} <= flows.app.tasks.keys()
    assert "order.noop" not in Celery(set_as_current=False).tasks


def test_node_stays_callable_with_its_signature(flow):
    @flow.node(max_retries=1)
    def price(amount: int, rate: float = 2.0) -> float:
        """Return the price."""
        return amount * rate

    assert price(3, rate=1.5) == 4.5
    assert str(inspect.signature(price)) == "(amount: int, rate: float = 2.0) -> float"
    assert (price.__name__, price.__doc__) == ("price", "Return the price.")


def test_nodes_inherit_flow_defaults(flows):
    flow = flows.flow("order", max_retries=3, time_limit="1h30m", queue="slow")
    flow.node(noop, name="inheriting")
    flow.node(noop, name="overriding", max_retries=0, time_limit=None, queue="fast")

    options = [(node.max_retries, node.time_limit, node.queue) for node in flow.code.spec.nodes.values()]

    assert options == [(3, 5400, "slow"), (0, None, "fast")]


def test_node_may_be_declared_before_its_parent(run_to_end, flow):
    flow.node(lambda first: first + 1, name="second")
    flow.node(lambda: 1, name="first")

    assert run_to_end(flow).result() == 2


def test_wrapped_functions_partials_and_methods_can_be_nodes(run_to_end, flow):
    def double_result(function):
        return functools.wraps(function)(lambda **arguments: 2 * function(**arguments))

    class Calculator:
        def add_one(self, twice: int):
            return twice + 1

    flow.node(functools.partial(lambda base: base, base=5), name="start")
    flow.node(double_result(lambda start: start), name="twice")
    flow.node(Calculator().add_one)

    assert run_to_end(flow).result() == 11


def test_unknown_parameter_error_suggests_closest_name(flows, flow):
    flow.node(noop, name="totals")
    flow.node(lambda total: None, name="report")

    message = get_definition_error(flows)

    assert message.startswith("Flow 'order': Node 'report': It has a parameter 'total'")
    assert "Did you mean 'totals'?" in message


def test_cycle_error_lists_nodes(flows, flow):
    flow.node(lambda b: None, name="a")
    flow.node(noop, name="b", after=["a"])

    assert "a -> b -> a" in get_definition_error(flows)


def test_invalid_definition_fails_at_first_use_and_creates_no_run(run_to_end, flow):
    flow.node(lambda missing: None, name="a")

    with pytest.raises(DefinitionError, match="missing"):
        flow.start(key="first")

    flow.node(noop, name="missing")
    assert run_to_end(flow, key="first").is_new


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"name": "ctx"}, "reserved"),
        ({"name": "a.b"}, "reserved"),
        ({"name": "first"}, "Two nodes are named 'first'"),
        ({"name": "two words"}, "cannot name a node"),
        ({"name": "x" * 101}, "up to 100"),
        ({"name": 7}, "cannot name a node"),
        ({"retries": 3}, "Did you mean 'max_retries'"),
        ({"parallelism": 2}, "no option 'parallelism'"),
        ({"after": ["frist"]}, "Did you mean 'first'"),
        ({"after": [noop]}, "no such node"),
        ({"after": "noop"}, "cycle"),
        ({"join": "either"}, "Use 'all' or 'any'"),
        ({"max_retries": -1}, "must be an integer"),
        ({"max_retries": "3"}, "must be an integer"),
        ({"max_retries": True}, "must be an integer"),
        ({"retry_delay": "soon"}, "not a duration"),
        ({"time_limit": 0}, "greater than zero"),
        ({"time_limit": "-5s"}, "negative"),
        ({"autoretry_for": [ValueError()]}, "exception classes"),
        ({"queue": ""}, "name of a Celery queue"),
        ({"priority": 10**6}, "must be an integer"),
        ({"limit": 4}, "cannot name a limit"),
        ({"resources": 4}, "resources must map names to amounts"),
        ({"resources": {"memory": "lots"}}, "not an amount of memory"),
        ({"site": str}, "only on a split"),
        ({"transactional": "yes"}, "Use False or True"),
        ({"rerun": "never"}, "Use 'auto' or 'manual'"),
        ({"needs": ["ledger"]}, "Needs"),
    ],
)
def test_invalid_node_option_error_names_fix(flows, flow, options, message):
    flow.node(noop, name="first")
    flow.node(noop, **options)

    assert message in get_definition_error(flows)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"perod": "day"}, "Did you mean 'period'"),
        ({"period": "fortnight"}, "fortnight"),
        ({"period": "7min"}, "7min"),
        ({"period": 5}, "period"),
        ({"period": "day", "timezone": "Mars/Olympus"}, "Mars/Olympus"),
        ({"period": "day", "schedule": "61 * * * *", "covers": "current"}, "61 * * * *"),
        ({"period": "day", "schedule": True}, "covers"),
        ({"period": "day", "since": "some day"}, "some day"),
        ({"period": "day", "sequential": True}, "needs since="),
        ({"period": "day", "since": "2027-01-01", "sequential": True, "catchup": "latest"}, "Remove one"),
        ({"period": "day", "partitions": ["A"]}, "must map names to values"),
        ({"period": "day", "partitions": {"fund": []}}, "no values"),
        ({"schedule": True}, "needs a period"),
        ({"deadline": "tomorrow"}, "not a duration"),
        ({"params": {"rate": 1}}, "pydantic model or a dataclass"),
        ({"dispatch": "remote"}, "Use 'broker' or 'local'"),
        ({"max_active_runs": 0}, "must be an integer"),
        ({"max_retries": -1}, "must be an integer"),
    ],
)
def test_invalid_flow_option_error_names_fix(flows, options, message):
    flows.flow("order", **options).node(noop)

    assert message in get_definition_error(flows)


@pytest.mark.parametrize("name", ["celery", "celeryflow", "", "a/b", None])
def test_invalid_flow_name_is_rejected(flows, name):
    flows.flow(name).node(noop)

    assert any(message in get_definition_error(flows) for message in ("reserved", "cannot name a flow"))


def test_empty_flow_is_rejected(flows, flow):
    assert "no nodes" in get_definition_error(flows)


def test_two_flows_cannot_share_a_name(flows, flow):
    flow.node(noop)
    flows.flow("order").node(noop, name="other")

    assert "Two flows are named 'order'" in get_definition_error(flows)


@pytest.mark.filterwarnings("ignore:Task name")
def test_node_name_cannot_collide_with_task_name(flows, flow):
    flows.app.task(name="order.noop", shared=False)(noop)
    flow.node(noop)

    assert "another task named 'order.noop'" in get_definition_error(flows)


def test_positional_name_is_rejected_immediately(flow):
    with pytest.raises(DefinitionError, match="by keyword"):
        flow.node("totals")


def test_edge_cannot_come_from_another_flow(flows, flow):
    foreign_node = flows.flow("other").node(noop)
    flow.node(noop)
    flow.node(noop, name="report", after=[foreign_node])

    assert "of another flow" in get_definition_error(flows)


def test_two_different_edges_from_one_source_are_rejected(flows, flow):
    first = flow.node(noop)
    flow.node(noop, name="report", after=[first, first.failed()])

    assert "noop.always()" in get_definition_error(flows)


def test_split_needs_one_shard_function(flows, flow):
    flow.split(noop)

    assert "exactly one @noop.shard" in get_definition_error(flows)


def test_shard_item_is_never_passed_to_parent_parameter(flows, flow):
    flow.node(noop, name="rates")
    flow.split(noop).shard(lambda rates: None)

    assert "Add a parameter named 'item'" in get_definition_error(flows)


def test_node_after_branch_requires_explicit_join(flows, flow):
    review = flow.node(noop, name="review")
    approve = flow.node(noop, name="approve", after=[review.when(bool)])
    prepare = flow.node(noop, name="prepare", after=[approve])
    flow.node(noop, name="pay", after=[prepare, review])

    assert "Node 'pay' follows a branch" in get_definition_error(flows)


def test_diamond_inside_one_branch_needs_no_join(flow):
    approve = flow.node(noop, name="approve", after=[flow.node(noop).when(bool)])
    sides = [flow.node(noop, name=name, after=[approve]) for name in ("left", "right")]
    flow.node(noop, name="pay", after=sides)

    assert flow.code.spec.nodes["pay"].join == "all"


def test_join_is_optional_only_if_all_and_any_are_equivalent():
    accepted_count = 0
    for seed in range(300):
        models = [
            replace(model, action="return", shard_actions=None)
            for model in generate_graph(Random(seed), max_node_count=5)
        ]
        last, flow, nodes = models[-1], CeleryFlow().flow("order"), {}
        for model in models:
            after = [create_edge(nodes[parent], kind) for parent, kind in model.edges.items()]
            nodes[model.name] = flow.node(
                noop, name=model.name, after=after, join=None if model is last else model.join
            )
        try:
            assert flow.code
        except DefinitionError:
            continue
        accepted_count += len(last.edges) > 1
        for actions in itertools.product(["return", "fail"], repeat=len(models) - 1):
            ancestors = [replace(model, action=action) for model, action in zip(models, actions, strict=False)]
            assert predict_result([*ancestors, replace(last, join="any")]) == predict_result(
                [*ancestors, replace(last, join="all")]
            ), seed

    assert accepted_count > 10


def create_edge(node, kind):
    if kind.startswith("when"):
        return node.when(lambda _: kind == "when true")
    return node if kind == "plain" else getattr(node, kind)()


def test_node_count_limit_is_exact():
    flows = CeleryFlow()
    flow = flows.flow("long")
    for index in range(10_000):
        flow.node(noop, name=f"n{index}", after=[f"n{index - 1}"] if index else [])
    flows.check()

    flow.node(noop)

    assert "10,001 nodes; the limit is 10,000" in get_definition_error(flows)


def test_spec_round_trips_through_text(flows):
    flow = flows.flow("order", period="day", partitions={"fund": ["A", 2]}, deadline="6h")
    first = flow.node(noop, resources={"memory": "2GB"})
    flow.node(noop, name="alarm", after=[first.failed()])
    spec = flow.code.spec

    assert FlowSpec.from_text(spec.text) == spec
    assert FlowSpec.from_text(spec.text).digest == spec.digest


def test_unknown_flow_error_suggests_closest_name(flows, flow):
    with pytest.raises(NotFound, match="Did you mean 'order'"):
        flows["ordre"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"app": "redis://"}, "your Celery app"),
        ({"database": "postgresql:///shop"}, "Pass the app"),
        ({"lease": "10ms"}, "at least 1s"),
        ({"tick": "often"}, "not a duration"),
        ({"max_value_size": "1MB"}, "number of bytes"),
    ],
)
def test_invalid_settings_are_rejected(options, message):
    with pytest.raises((ConfigurationError, InvalidInput), match=message):
        CeleryFlow(**options)


def test_app_has_one_celeryflow(flows):
    with pytest.raises(ConfigurationError, match="has a CeleryFlow already"):
        CeleryFlow(flows.app)
