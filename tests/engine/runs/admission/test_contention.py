"""Several worker processes contend for the same limits, run slots, caps and resources."""

from itertools import accumulate

SOURCE = """
    import time

    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], limits={"db": 2})

    def record_usage(*constraints):
        for constraint in constraints:
            record(constraint, 1)
        time.sleep(0.01)
        for constraint in constraints:
            record(constraint, -1)

    def declare_chain(name, *constraints, **options):
        flow = flows.flow(name, **options)
        first = flow.node(name="first")(lambda: record_usage(*constraints))
        flow.node(name="second", after=[first])(lambda: record_usage(*constraints))

    declare_chain("limited", "db", limit="db")
    declare_chain("urgent", "db", limit="db", priority=1)
    declare_chain("serial", "db", "run_slot", limit="db", max_active_runs=1)
    declare_chain("capped", "cap", queue="capped")
    declare_chain("placed", "db", "gpu", limit="db", resources={"gpu": 1})

    @flows.flow("sharded", resources={"gpu": 1}).split(parallelism=3)
    def parts():
        yield from range(4)

    @parts.shard
    def part(item):
        record_usage("gpu")
"""
CAPACITIES = {"db": 2, "run_slot": 1, "cap": 2, "gpu": 1}


def test_contention_never_exceeds_or_leaks_capacity(deploy):
    deployment = deploy(SOURCE)
    deployment.flows.set_queue_cap("capped", CAPACITIES["cap"])
    deployment.start_worker(
        concurrency=6, queues="celery,capped", env={"CELERYFLOW_RESOURCES": "gpu=1"}, loglevel="WARNING"
    )

    runs = [flow.start() for _ in range(15) for flow in deployment.flows]
    assert {run.wait(120).state for run in runs} == {"succeeded"}

    peaks = {
        constraint: max(accumulate(delta for _, delta in deployment.get_records(constraint)))
        for constraint in CAPACITIES
    }
    assert {constraint: peak for constraint, peak in peaks.items() if peak > CAPACITIES[constraint]} == {}
    assert [(limit.holders, limit.waiting) for limit in deployment.flows.limits()] == [([], 0)]
    assert [worker.used for worker in deployment.flows.workers()] == [{}]
    assert deployment.run_sql("SELECT * FROM celeryflow_run_slots") == []
