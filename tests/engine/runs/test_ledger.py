import pytest

from tests.engine.runs.ledger import declare_ledger_flows


@pytest.fixture
def database(parametrized_database):
    return parametrized_database


def test_late_file_blocks_25_runs_emits_one_event_and_recovers_automatically(flows, start_simulation, events):
    missing_keys, posted_keys = {"202701021000"}, []
    ledger, _, _ = declare_ledger_flows(
        flows, lambda key: None if key in missing_keys else 1, posted_keys.append, "2027-01-02T09:50"
    )
    sim = start_simulation("2027-01-02T09:50")

    sim.advance("2h10m")

    waiting_runs = ledger.runs(state="waiting")
    assert [waiting_runs[0].key, waiting_runs[-1].key, len(waiting_runs)] == ["202701021000", "202701021200", 25]
    assert ledger.runs(state="running") == []
    (cause,) = waiting_runs[-1].why()
    assert (cause.kind, cause.key, cause.node) == ("poll", "202701021000", "amount")
    assert "behind 24 unfinished runs" in str(waiting_runs[-1].why())
    (event,) = events
    assert event.at.isoformat() == "2027-01-02T10:10:00+00:00"
    assert "the partner's file for 202701021000" in event.message

    missing_keys.clear()
    sim.advance("1m")

    assert posted_keys[2:] == [run.key for run in waiting_runs]
    assert waiting_runs[-1].result("balance") == 27
    assert waiting_runs[0].nodes["amount"].attempts == 1
    assert len(events) == 1


def test_ledger_waits_for_previous_close_then_catches_up(flows, start_simulation, events):
    posted_keys = []
    ledger, close, _ = declare_ledger_flows(flows, lambda key: 1, posted_keys.append, "2027-01-01T23:30")
    sim = start_simulation("2027-01-01T23:30")

    sim.advance("1h")
    assert posted_keys[-1] == "202701012355"
    assert [(cause.kind, cause.flow) for cause in ledger.runs()[-1].why()] == [("not_due", "close")]
    sim.advance("90m")
    assert [(cause.kind, cause.flow) for cause in ledger.runs()[-1].why()] == [("notification", "close")]

    close.notify("2027-01-01", "signed")
    sim.drain()

    assert close.get("2027-01-01").result() == 6
    assert posted_keys == [run.key for run in ledger.runs(state="succeeded")]
    assert posted_keys[-1] == "202701020200"
    assert [event.cause.kind for event in events] == ["not_due", "notification"]


def test_outage_is_caught_up_according_to_each_catchup_option(flows, start_simulation):
    ledger, _, holidays = declare_ledger_flows(flows, lambda key: 1, lambda key: None, "2027-01-02T09:00")
    sim = start_simulation("2027-01-02T09:00")
    sim.drain()

    sim.advance("3h", scheduler=False)
    sim.drain()

    assert [run.key for run in holidays.runs()] == ["2027010209", "2027010212"]
    assert len(ledger.runs(state="succeeded")) == 37
