"""Checking a deployment beforehand, and moving runs to new code."""

import pytest

VERSION_1 = """
    from celeryflow import CeleryFlow

    flows = CeleryFlow()
    payment = flows.flow("payment")
    payment.node(lambda: 100, name="gross")
    payment.node(lambda gross: gross, name="payout")
    daily = flows.flow("daily", period="day", schedule="0 6 * * *", covers="current")
    daily.node(lambda: None, name="work")
"""
VERSION_2 = VERSION_1.replace("lambda gross: gross,", "lambda gross, fee: gross - fee,")
VERSION_2 += '    payment.node(lambda: 7, name="fee")\n'


@pytest.fixture
def run_version(project):
    def run_command(source, line, exit_code=0):
        project.write("bank.py", source)
        return project(f"-A bank {line}", exit_code)

    return run_command


def list_deployment_messages(report):
    return [check["message"] for check in report["checks"] if check["what"] == "deployment"]


def test_check_names_stranded_runs_until_they_are_upgraded(run_version):
    run_version(VERSION_1, "start payment first")
    run_version(VERSION_1, "start payment second")

    [message] = list_deployment_messages(run_version(VERSION_2, "check --servers --json", 1))
    assert "2 runs of payment would be stranded at node 'payout'" in message
    assert "first, second" in message

    assert run_version(VERSION_2, "upgrade payment first --dry-run --json")["nodes"] == ["fee", "payout"]
    assert run_version(VERSION_2, "upgrade --all --json")["changed"] == 2
    assert run_version(VERSION_2, "check --servers --json")["ok"]


def test_check_lists_removed_periods_and_refused_changes(run_version):
    run_version(VERSION_1, "start daily")

    narrowed = run_version(VERSION_1.replace("* * *", "* * 1-5"), "check --servers --json")
    refused = run_version(VERSION_1.replace('"day"', '"hour"'), "check --servers --json", 1)

    assert "removes" in list_deployment_messages(narrowed)[0]
    assert "give the flow a new name" in list_deployment_messages(refused)[0]


def test_rerun_needs_upgrade_option_after_a_parent_was_added(run_version):
    run_version(VERSION_1, "run payment first")

    assert "--upgrade" in run_version(VERSION_2, "rerun payment first", 2)
    assert run_version(VERSION_2, "rerun payment first --node payout --upgrade --json")["nodes"] == ["fee", "payout"]
    assert run_version(VERSION_2, "run payment first --json")["results"] == {"payout": 93}


def test_runs_of_renamed_flow_can_be_listed_and_cancelled(run_version):
    run_version(VERSION_1, "start payment first")
    renamed = VERSION_1.replace('"payment"', '"transfer"')

    assert "Cancel them" in list_deployment_messages(run_version(renamed, "check --servers --json", 1))[0]
    assert [run["key"] for run in run_version(renamed, "runs payment --json")] == ["first"]
    assert "gross" in run_version(renamed, "show payment first")
    assert run_version(renamed, "cancel payment first --json")["cancelled"]
