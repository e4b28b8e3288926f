from celeryflow.engine.maintenance.sweeper import MaintenanceJob, Sweeper
from celeryflow.testing import simulate
from tests.harness import wait_until
from tests.helpers import with_short_timeouts


def test_job_repeats_immediately_and_doubles_batch_while_it_finds_work():
    backlog, item_counts = [1_000], []

    def process_backlog(limit):
        item_count = min(limit, backlog[0])
        backlog[0] -= item_count
        return item_count

    job = MaintenanceJob("test", process_backlog, idle_interval=5)
    while job.due_at == 0:
        item_counts.append(job.run(now=0))

    assert item_counts == [50, 100, 200, 400, 250, 0]
    assert (job.due_at, job.batch_size) == (5, 50)


def test_failing_job_does_not_stop_other_jobs(flows, caplog):
    batch_sizes = []
    with simulate(flows) as sim:
        sweeper = Sweeper(sim.engine, "worker", may_expire_leases=lambda: True)
        sweeper.jobs = [MaintenanceJob("broken", lambda _: 1 // 0, 1), MaintenanceJob("healthy", batch_sizes.append, 1)]

        sweeper.sweep()

    assert batch_sizes == [50]
    assert "'broken' failed" in caplog.text


def test_timers_fire_without_beat_redis_or_a_free_slot(deploy):
    deployment = deploy(
        with_short_timeouts("""
        flow = flows.flow("timed")
        flow.node(name="sleeper")(lambda ctx: ctx.sleep("1h"))
        flows.flow("busy").node(name="block")(lambda: block_until_released("slot"))
        """)
    )
    deployment.start_worker(concurrency=1)
    run = deployment.module.flow.start()
    wait_until(lambda: run.state == "waiting")
    deployment.flows["busy"].start()
    deployment.wait_until_blocked("slot")
    deployment.redis.crash()

    deployment.run_sql("UPDATE celeryflow_wait_conditions SET due_at = 0")

    wait_until(lambda: run.nodes["sleeper"].state == "queued")
