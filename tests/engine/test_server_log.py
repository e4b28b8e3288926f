import re

SOURCE = """
    flows = CeleryFlow(app, limits={"pool": 2})

    def declare_flow(name, **options):
        flow = flows.flow(name, **options)
        flow.node(lambda: 1, name="top")
        flow.node(lambda top: top + 1, name="left")
        flow.node(lambda top: top + 2, name="right", limit="pool")
        flow.node(lambda ctx, top: ctx.connection.exec_driver_sql("SELECT 4").scalar(), name="post", transactional=True)
        numbers = flow.split(lambda top: range(20), name="numbers", parallelism=3, limit="pool")
        numbers.shard(lambda item: item)
        numbers.merge(lambda results: sum(results))
        flow.node(lambda left, right, post, numbers: left + right + post + numbers, name="bottom")
        flow.node(lambda bottom: bottom, name="last")

    declare_flow("broker", dispatch="broker")
    declare_flow("local", dispatch="local", max_active_runs=4)
"""


def test_concurrent_workload_logs_no_error_in_postgresql(deploy, postgres):
    log_offset = len(postgres.logs())
    deployment = deploy(SOURCE)
    deployment.start_worker(concurrency=2, loglevel="WARNING")
    deployment.start_worker(concurrency=4, pool="threads", loglevel="WARNING")

    runs = [flow.start(key=f"r{index}") for index in range(15) for flow in deployment.flows]
    for index, run in enumerate(runs):
        # These change the run and the config between a claim and its completion, and repeat a start.
        deployment.flows[run.flow].notify(run.key, "unrelated")
        deployment.flows.set_limit("pool", 2 + index % 2)
        deployment.flows[run.flow].start(key=run.key)

    assert [run.wait(120).result() for run in runs] == [199] * 30
    assert re.findall(r".*\b(?:ERROR|FATAL):.*", postgres.logs()[log_offset:]) == []
    deployment.run_sql("DO $$ BEGIN RAISE WARNING 'end of test'; END $$")
    postgres.wait_for_log("WARNING:  end of test")  # shows that this is the log which would have had them
