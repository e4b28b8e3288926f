"""Workers with sites or resources, one of which is killed."""

import pytest

from celeryflow.domain.config import WorkerProfile
from celeryflow.engine.maintenance.leases import LeaseManager
from tests.harness import wait_until

pytestmark = pytest.mark.slow

SITES_SOURCE = """
    flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], lease="3s", site_fallbacks={"east": "west"})
    flow = flows.flow("interest")

    @flow.split(site=lambda account: "east" if account % 2 else "west")
    def accounts():
        yield from range(40)

    @accounts.shard
    def accrue(item, ctx):
        site = os.environ["CELERYFLOW_SITE"]
        if ctx.key == "outage" and site == "east" and item > 20:
            block_until_released("east")
        record(ctx.key, item, site)
        return item * item

    @accounts.merge
    def total(results):
        return list(results)
"""
SQUARES = [item * item for item in range(40)]


def test_shards_run_at_their_site_and_run_survives_site_failure(deploy):
    deployment = deploy(SITES_SOURCE)
    east, _ = (deployment.start_worker(env={"CELERYFLOW_SITE": site}) for site in ("east", "west"))

    assert deployment.module.flow.start(key="normal").wait(60).result() == SQUARES
    assert {(item % 2, site) for _, item, site in deployment.get_records("normal")} == {(1, "east"), (0, "west")}

    deployment.flows.drain_site("east", "west")
    assert deployment.module.flow.start(key="drained").wait(60).result() == SQUARES
    assert {site for _, _, site in deployment.get_records("drained")} == {"west"}
    deployment.flows.restore_site("east")

    run = deployment.module.flow.start(key="outage")
    deployment.wait_until_blocked("east")
    east.kill()
    assert run.wait(90).result() == SQUARES
    assert {site for _, item, site in deployment.get_records("outage") if item > 20} == {"west"}
    assert [(site.name, site.state) for site in deployment.flows.sites()] == [("east", "failed_over"), ("west", "up")]


def test_steps_assigned_to_killed_worker_finish_on_another_worker(deploy):
    deployment = deploy("""
        flows = CeleryFlow(app, database=os.environ["CELERYFLOW_DATABASE"], lease="3s", limits={"models": 2})
        flow = flows.flow("train", resources={"gpu": 1}, limit="models")

        @flow.node
        def fit():
            if os.environ["MACHINE"] == "killed":
                block_until_released("killed")
            return os.environ["MACHINE"]
    """)
    deployment.start_worker(concurrency=1, env={"MACHINE": "without a gpu"})
    killed = deployment.start_worker(env={"MACHINE": "killed", "CELERYFLOW_RESOURCES": "gpu=2"})
    running_run = deployment.module.flow.start()
    deployment.wait_until_blocked("killed")
    killed.kill()
    queued_run = deployment.module.flow.start()

    wait_until(lambda: "could ever meet" in str(running_run.why()), 60)
    deployment.start_worker(env={"MACHINE": "spare", "CELERYFLOW_RESOURCES": "gpu=1"})
    assert [run.wait(60).result() for run in (running_run, queued_run)] == ["spare", "spare"]
    wait_until(lambda: not deployment.flows.limits()[0].holders)


def test_workers_are_deduplicated_by_name_and_queues(cluster):
    cluster.start_simulation()
    cluster.sim.tear_down()
    for id_suffix, queue in ("#1", "reports"), ("#2", "celery"), ("#3", "celery"):
        lease_manager = LeaseManager(cluster.engine, f"celery@host{id_suffix}", "celery@host")
        lease_manager.send_heartbeat(
            WorkerProfile([queue], slots=2), busy_slot_count=0, load=0, memory=0, last_active_at=0
        )
        cluster.engine.clock.seconds += 1

    slots = {queue.name: queue.slots for queue in cluster.flows.queues()}

    assert slots == {"celery": 2, "reports": 2}
