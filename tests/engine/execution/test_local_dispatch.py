"""Which siblings the local dispatcher withholds from the broker. tests/runtime/test_workers.py uses real workers."""

from unittest.mock import patch

import pytest

from celeryflow.engine.execution import local_dispatch


@pytest.mark.parametrize(
    ("durations", "expected_sent"),
    [
        ({"left": 0, "right": 0}, ["top"]),
        ({"left": 0}, ["top"]),
        ({"left": 0, "right": 600}, ["top", "right"]),
        ({"right": 0}, ["top", "right"]),
        ({"left": 600, "right": 0}, ["top", "right"]),
    ],
)
def test_sibling_of_short_node_is_withheld_unless_measured_as_long(flows, sim, monkeypatch, durations, expected_sent):
    for name in ("_MESSAGE_COST_SECONDS", "_MAX_WITHHOLD_SECONDS", "_TIME_SLICE_SECONDS"):
        monkeypatch.setattr(local_dispatch, name, 60)  # so that a slow machine changes nothing
    fork = flows.flow("fork", dispatch="local")
    fork.node(name="top")(lambda: 1)
    fork.node(name="left")(lambda top: top)
    fork.node(name="right")(lambda top: top)
    sim.engine.node_durations.update({("fork", node): duration for node, duration in durations.items()})

    with patch.object(sim.engine.dispatcher, "send", wraps=sim.engine.dispatcher.send) as send:
        assert fork.start().wait().state == "succeeded"

    assert [message.node for call in send.call_args_list for message in call.args[0]] == expected_sent
