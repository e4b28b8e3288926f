import pytest

from celeryflow.testing import simulate
from tests.chaos.deployment import LedgerDeployment
from tests.chaos.runner import run_chaos
from tests.chaos.soak import MEMORY


@pytest.fixture
def ledger(postgres, redis_server):
    with LedgerDeployment(postgres, redis_server, lease="30s") as ledger:
        yield ledger


def get_violation_types(ledger):
    return [violation.partition(":")[0] for violation in ledger.audit()]


@pytest.mark.timeout(600)
def test_ledger_is_exact_after_every_kind_of_fault():
    report = run_chaos(min_seconds=45, seed=1)

    print(report.logs[-50_000:])
    assert not report.violations, str(report)
    assert report.unit_count > 0


def test_audit_detects_wrong_postings_balances_and_foreign_results(ledger):
    with simulate(ledger.flows, database=ledger.database_url) as sim:
        ledger.start_day()
        ledger.start_canaries(["first", "second"])
        sim.advance("1m")
        ledger.wait_until_finished()
        assert ledger.audit() == []

        ledger.run_sql(
            "INSERT INTO postings SELECT * FROM postings WHERE flow = 'broker_book' AND entry = 'interest 3'"
        )
        ledger.run_sql("DELETE FROM postings WHERE flow = 'local_book' AND entry = 'closing'")
        ledger.run_sql("UPDATE balances SET cents = cents + 1 WHERE account = 7")
        ledger.run_sql("""UPDATE celeryflow_steps SET result = '"first"' WHERE flow = 'canary'""")

        assert get_violation_types(ledger) == [
            "Unexpected posting",
            "Missing posting",
            "Wrong balance",
            "Foreign result",
        ]


def test_only_starts_that_a_failover_may_have_lost_are_repeated(ledger):
    with simulate(ledger.flows, database=ledger.database_url) as sim:
        ledger.day_count = 2  # both days were acknowledged, and neither exists
        ledger.allow_lost_starts(first_day=1)
        sim.advance("1m")

        ledger.wait_until_finished(idle_timeout=1)
        sim.drain()

        missing_runs = [violation for violation in ledger.audit() if violation.startswith("Missing run")]
        assert missing_runs == ["Missing run: broker_book/day-0", "Missing run: local_book/day-0"]
        assert ledger.lost_start_count == 2


def test_soak_distinguishes_a_leak_from_a_warm_up():
    assert not MEMORY.check_growth([{MEMORY: 500 + n / 10} for n in range(180)])[0]
    assert MEMORY.check_growth([{MEMORY: 500 + min(n, 60)} for n in range(180)])[0]
