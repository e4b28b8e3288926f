from tests.engine.manual_worker import create_worker


def test_rejected_claim_does_not_start_a_run_with_catchup_latest(tmp_path):
    with create_worker(f"sqlite:///{tmp_path}/flows.db") as worker:
        older, newer = worker.start_runs(worker.latest, ["20270101", "20270102"])
        worker.flows.set_limit("pool", 0)
        assert worker.claim([older]) == [None]

        worker.flows.set_limit("pool", 2)
        assert worker.complete(worker.claim([newer])) == ["succeeded"]

        assert worker.claim([older]) == [None]
        assert worker.latest.get("20270101").state == "cancelled"


def test_claim_in_a_superseded_run_records_no_attempt(tmp_path):
    with create_worker(f"sqlite:///{tmp_path}/flows.db") as worker:
        worker.complete(worker.claim(worker.start_runs(worker.latest, ["20270102"])))

        assert worker.claim(worker.start_runs(worker.latest, ["20270101"])) == [None]

        run = worker.latest.get("20270101")
        assert (run.state, run.nodes["first"].state, run.nodes["first"].started_at) == ("cancelled", "cancelled", None)
        assert not [record for record in run.history() if record.kind == "attempt"]
        assert [limit.holders for limit in worker.flows.limits() if limit.holders] == []
