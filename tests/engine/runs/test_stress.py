import pytest

from tests.engine.runs.stress import run_stress_test

pytestmark = pytest.mark.slow


def test_concurrent_waits_notifications_and_reruns_lose_no_update_without_sweeper(deploy, postgres):
    action_counts = run_stress_test(deploy, postgres, period_count=60)

    assert action_counts["notify"] == 60
    assert action_counts["rerun"] > 30
