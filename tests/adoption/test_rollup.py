"""Hours to days to months in New York, across both daylight saving transitions."""

from collections import Counter
from datetime import datetime
from pathlib import Path
from zoneinfo import ZoneInfo

from tests.harness import wait_until

NEW_YORK = ZoneInfo("America/New_York")
RESTATED_TIMESTAMP = int(datetime.fromisoformat("2025-11-02T01:00-05:00").timestamp())


def compute_expected_totals(restated):
    totals = Counter()
    for timestamp in range(1_735_707_600, 1_767_243_600, 3600):  # 2025
        local = datetime.fromtimestamp(timestamp, NEW_YORK)
        for key in (f"{local:%Y%m%d}", f"{local:%Y%m}"):
            totals[key] += restated.get(timestamp, timestamp // 3600 % 1009)
    return totals


def test_totals_match_after_backfill_and_restatement(deploy):
    deployment = deploy(Path(__file__).with_name("rollup.py"))
    daily, monthly = deployment.module.daily, deployment.module.monthly
    deployment.start_worker()
    assert "Created 24 runs" in deployment.run_cli("backfill", "daily", "2025-03-09", "--upstream").stdout
    assert monthly.backfill("2025-11", upstream=True).created == 721 + 30 + 1

    def totals_match(restated):
        actual = {run.key: run.wait(120).result() for run in daily.runs() + monthly.runs()}
        return len(actual) == 32 and actual.items() <= compute_expected_totals(restated).items()

    assert totals_match({})
    (deployment.directory / f"restated-{RESTATED_TIMESTAMP}").write_text("5000")
    assert "spans several periods" in deployment.run_cli("rerun", "hourly", "2025-11-02").stderr
    hour = deployment.module.hourly.get("2025-11-02T01:00-05:00")
    assert list(map(str, hour.rerun(dry_run=True))) == ["hourly/2025110201-0500", "daily/20251102", "monthly/202511"]
    hour.rerun()
    wait_until(lambda: hour.wait(60).result() == 5000)
    assert "is stale" in deployment.run_cli("result", "monthly", "2025-11").stderr
    assert totals_match({})
    hour.rerun(cascade=True)
    assert totals_match({RESTATED_TIMESTAMP: 5000})
    assert not monthly.runs("stale")
