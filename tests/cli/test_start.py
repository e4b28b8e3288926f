from datetime import date
from decimal import Decimal

import pytest
from pydantic import BaseModel, SecretStr

from celeryflow import Needs

JOBS = """
from decimal import Decimal
from pathlib import Path
from celeryflow import CeleryFlow

flows = CeleryFlow()
sums, asks = flows.flow("sums"), flows.flow("asks")

@sums.split
def parts(ctx):
    print("a node may print")
    ctx.log.info("splitting")
    yield from range(20)

@parts.shard
def part(item):
    if item == 7 and Path("broken").exists():
        raise ValueError("seven is closed")
    return Decimal(item) / 10

@sums.node
def total(parts):
    return sum(parts)

@asks.node
def approval(ctx):
    return ctx.wait_for("approved")
"""


@pytest.fixture
def jobs(project):
    project.write("jobs.py", JOBS)
    return lambda line, exit_code=0: project(f"-A jobs {line}", exit_code)


def test_run_hosts_the_worker_and_prints_progress_and_the_result(jobs):
    output = jobs("run sums first")
    assert "Started sums/first" in output
    assert "20/20 shards" in output
    assert "splitting" in output
    assert 'total: "19.0"' in output
    assert "\x1b" not in output


def test_run_with_json_prints_only_json(jobs):
    report = jobs("run sums --json")
    assert (report["state"], report["results"]) == ("succeeded", {"total": "19.0"})
    assert report["nodes"]["parts"]["shards"]["succeeded"] == 20


def test_failed_run_prints_traceback_and_succeeds_after_retry(jobs, project):
    project.write("broken")
    output = jobs("run sums first", 1)
    assert "Shard 7, item 7: ValueError: seven is closed" in output
    assert 'raise ValueError("seven is closed")' in output
    assert "`celeryflow -A jobs retry sums first`" in output
    assert "exists already" in jobs("run sums first", 1)

    (project.directory / "broken").unlink()
    assert "Retrying sums/first: parts" in jobs("retry sums first")
    assert jobs("run sums/first --json")["state"] == "succeeded"


def test_run_can_be_continued_after_timeout(jobs):
    output = jobs("run asks a --timeout 0", 124)
    assert "Continue it with `celeryflow -A jobs run asks/a`" in output
    jobs("""notify asks a approved '{"limit": 1.50}'""")
    assert jobs("run asks/a --json")["results"] == {"approval": {"limit": "1.50"}}


def test_start_and_wait_execute_no_nodes(jobs):
    assert "No worker is running" in jobs("start sums first")
    jobs("wait sums first --timeout 0.3", 124)
    assert jobs("show sums --json")["nodes"]["parts"]["state"] == "queued"


@pytest.mark.parametrize(
    "arguments",
    [
        "ledger 202701091005/fund=A",
        "ledger/202701091005/fund=A",
        "ledger '2027-01-09 10:07' --partition fund=A",
        "ledger 2027-01-09 10:07 --partition fund=A",
        "ledger --at 2027-01-09T02:05Z --partition fund=A",
        "--key 202701091005/fund=A ledger",
    ],
)
def test_run_name_accepts_every_documented_form(flows, start_simulation, cli, arguments):
    ledger = flows.flow("ledger", period="5min", timezone="Asia/Shanghai", partitions={"fund": ["A", "B"]})
    ledger.node(lambda: 1, name="post")
    start_simulation()
    assert cli(f"start {arguments} --json")["key"] == "202701091005/fund=A"
    assert cli(f"show {arguments} --json")["key"] == "202701091005/fund=A"
    assert cli(f"mark {arguments} post skipped --json")["state"] == "succeeded"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("", "Missing argument 'FLOW'"),
        ("dialy", "Did you mean 'daily'?"),
        ("daily 01/02/2027", "ambiguous"),
        ("daily/today --at yesterday", "given twice"),
        ("daily/", "non-empty"),
        ("daily today tomorrow", "extra argument"),
        ("daily --param a", "NAME=VALUE"),
        ("daily -p a=1 -p a=2", "given twice"),
        ("daily -p 'a={\"b\": 1'", "--param a is not valid JSON"),
        ("daily --params [1]", "JSON object"),
        ("daily --params @absent.json", "absent.json"),
        (f"daily --params {'[' * 100_000}", "not valid JSON"),
        ("daily --partition fund=A", "no partitions"),
        ("daily --needs other", "FLOW=KEY"),
    ],
    ids=lambda text: text[:30],
)
def test_invalid_input_is_rejected_and_starts_nothing(flows, start_simulation, cli, arguments, message):
    flows.flow("daily", period="day").node(lambda: 1, name="post")
    start_simulation()
    assert message in cli(f"start {arguments}", 2)
    assert flows["daily"].runs() == []


def test_params_keep_their_exact_values(flows, start_simulation, cli, tmp_path):
    flows.flow("pay").node(lambda: 1, name="send")
    start_simulation()
    (tmp_path / "p.json").write_text('{"rate": 0.10000000000000000001, "n": 1}')
    pairs = "-p n=2 -p sum=1.10 -p id=007 -p ref=12e34 -p ok=true -p to=[1.5] -p eq=a=b"
    cli(f"start pay a --params @{tmp_path}/p.json {pairs}")
    assert flows["pay"].get("a").params == {
        "rate": Decimal("0.10000000000000000001"),
        "n": 2,
        "sum": Decimal("1.10"),
        "id": "007",
        "ref": "12e34",
        "ok": True,
        "to": [Decimal("1.5")],
        "eq": "a=b",
    }
    assert "other params" in cli("start pay a -p n=3", 2)


class Payment(BaseModel):
    account: str
    token: SecretStr
    day: date
    share: float = 1


def test_params_model_determines_string_fields_and_secrets(flows, start_simulation, cli):
    flows.flow("pay", params=Payment).node(lambda ctx: ctx.params, name="send")
    sim = start_simulation()
    output = cli("set-params pay -p token=987654")
    cli("start pay a -p account=123 -p day=2027-01-02 -p share=0.5")
    sim.drain()
    assert flows["pay"].get("a").params == Payment(account="123", token="987654", day=date(2027, 1, 2), share=0.5)
    assert cli("show pay a --json")["params"] == {"account": "123", "token": "***", "day": "2027-01-02", "share": 0.5}
    assert "987654" not in output + cli("set-params pay") + cli("show pay a") + cli("result pay a")


def test_needs_option_selects_upstream_runs(flows, start_simulation, cli):
    flows.flow("order").node(lambda: 1, name="take")
    flows.flow("ship", needs=[Needs("order")]).node(lambda ctx: [run.key for run in ctx.upstream("order")], name="pack")
    sim = start_simulation()
    for line in ("start ship s --needs order=1 --needs order=2", "start order 1", "start order 2"):
        cli(line)
    sim.drain()
    assert cli("result ship s --json") == ["1", "2"]
