"""The deployment's own schedules, on a simulated clock."""

import json
import sys
from datetime import timedelta
from importlib import import_module

import pytest

from celeryflow.testing import simulate


@pytest.fixture
def load_deployment(tmp_path, monkeypatch):
    """Return a function that loads the deployment with `since` as its first period."""

    def load(since):
        monkeypatch.setenv("BACK_OFFICE_HOME", str(tmp_path))
        monkeypatch.delenv("BACK_OFFICE_DATABASES", raising=False)
        (tmp_path / "dates.json").write_text(json.dumps({"since": since}))
        import_module("workers.prepare").prepare_deployment([], standalone_mode=False)
        import_module("workers.celery").app.loader.import_default_modules()
        partner = import_module("workers.partner")
        partner.send_holidays()
        return sys.modules["workers.celery"].flows, partner

    yield load
    for name in [name for name in sys.modules if name.partition(".")[0] == "workers"]:
        del sys.modules[name]


def test_missing_file_raises_one_alert_and_ledger_catches_up(load_deployment):
    flows, partner = load_deployment("2027-01-04T10:00")
    missing_start, *other_starts = partner.list_period_starts(partner.SINCE + timedelta(minutes=65))
    for start in other_starts:
        partner.send_orders(start)
    alerts = []
    flows.on("deadline_missed")(alerts.append)

    with simulate(flows, now="2027-01-04T10:00+08:00") as sim:
        sim.advance("65m")
        assert [run.state for run in flows["ledger"].runs()] == ["waiting"] * 13
        assert ["OFD_202701041000.TXT" in str(alert) for alert in alerts] == [True]
        assert [(run.key, run.state) for run in flows["chase"].runs()] == [("2027010410200000", "succeeded")]

        partner.send_orders(missing_start)
        sim.advance("5s")
        assert [run.state for run in flows["ledger"].runs()] == ["succeeded"] * 13


def test_close_accrues_interest_for_following_holidays(load_deployment):
    flows, partner = load_deployment("2027-09-30T23:00")  # a Thursday, before a week of holidays
    for start in partner.list_period_starts(partner.SINCE + timedelta(hours=1)):
        partner.send_orders(start)
    partner.send_positions(partner.SINCE.date())

    with simulate(flows, now="2027-09-30T23:59+08:00") as sim:
        sim.advance("11m")
        assert [run.state for run in flows["close"].runs()] == ["succeeded", "waiting"]
        with open(flows["close"].runs()[0].result("interest").url) as exported:
            assert exported.readlines()[-1].split("|")[2] == "8"

        flows["close"].notify("20270930/fund=B", "approved", False)
        sim.drain()
        assert flows["close"].runs()[1].nodes["interest"].state == "upstream_failed"
