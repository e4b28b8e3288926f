import pytest

from celeryflow import InvalidInput, InvalidState


def get_site_states(cluster):
    return {site.name: (site.state, site.served_by) for site in cluster.flows.sites()}


@pytest.mark.parametrize("options", [{}, {"limit": "db"}, {"resources": {"cpu": 1}}], ids=str)
def test_drain_moves_queued_parked_and_future_steps_and_restore_reverts_it(cluster, options):
    cluster.configure(limits={"db": 2})
    flow = cluster.declare_flow("pinned", site="east", **options)
    cluster.start_simulation()
    cluster.add_worker("e", "cpu=2", site="east")
    cluster.add_worker("w", "cpu=2", site="west")
    flow.start_many([{"key": key} for key in "abc"])

    cluster.flows.drain_site("east", "west")
    flow.start(key="d")
    assert get_site_states(cluster) == {"east": ("drained", "west"), "west": ("up", "west")}
    assert cluster.deliver_messages("celery@east") == []
    cluster.finish_all_runs()
    assert sorted(cluster.started_keys) == list("abcd")
    assert set(cluster.destinations.values()) <= {"celery@west", "w"}

    flow.start(key="e")
    cluster.flows.restore_site("east")
    assert cluster.deliver_messages("celery@west") == []
    assert cluster.deliver_messages("celery@east") == ["e"]


def test_restore_does_not_move_steps_of_target_site(cluster):
    east, west = cluster.declare_flow("eastern", site="east"), cluster.declare_flow("western", site="west")
    cluster.start_simulation()
    cluster.flows.drain_site("east", "west")
    east.start(key="e")
    west.start(key="w")

    cluster.flows.restore_site("east")
    assert cluster.deliver_messages("celery@west") == ["w"]


def test_drains_can_be_chained_but_not_cyclic(cluster):
    flow = cluster.declare_flow("pinned", site="a")
    cluster.start_simulation()
    flow.start(key="x")
    cluster.flows.drain_site("a", "b")
    cluster.flows.drain_site("b", "c")

    for site, target in [("c", "a"), ("c", "c")]:
        with pytest.raises(InvalidInput, match="lead back"):
            cluster.flows.drain_site(site, target)
    with pytest.raises(InvalidState, match="Drained: a, b"):
        cluster.flows.restore_site("c")
    assert cluster.deliver_messages("celery@c") == ["x"]


def test_site_fails_over_to_fallback_and_fails_back(cluster):
    cluster.configure(site_fallbacks={"east": "west"})
    flow, events = cluster.declare_flow("pinned", site="east"), []
    cluster.flows.on("site_failed_over")(events.append)
    cluster.start_simulation()
    cluster.add_worker("e", site="east")
    cluster.add_worker("w", site="west")
    flow.start(key="a")

    cluster.kill_worker("e")
    cluster.advance_clock(31)
    cluster.advance_clock(1)
    assert get_site_states(cluster)["east"] == ("failed_over", "west")
    assert cluster.deliver_messages("celery@west") == ["a"]
    cluster.finish_all_runs()
    cluster.sim.drain()
    assert ["east has no workers" in event.message for event in events] == [True]

    flow.start(key="b")
    cluster.add_worker("e", site="east")
    cluster.advance_clock(1)
    assert get_site_states(cluster)["east"] == ("up", "east")
    assert cluster.deliver_messages("celery@east") == ["b"]


def test_restart_of_only_worker_causes_no_failover(cluster):
    cluster.configure(site_fallbacks={"east": "west"})
    cluster.start_simulation()
    cluster.add_worker("e", site="east")
    cluster.add_worker("w", site="west")
    cluster.advance_clock(1)

    cluster.add_worker("e", site="east", queues=[])  # as it reports while it shuts down
    cluster.advance_clock(10)
    assert get_site_states(cluster)["east"] == ("up", "east")


def test_unavailable_fallback_is_skipped(cluster):
    cluster.configure(site_fallbacks={"a": "b", "b": "c", "c": "a"})
    cluster.declare_flow("pinned", site="a")
    cluster.start_simulation()
    cluster.add_worker("last", site="c")

    cluster.advance_clock(1)
    assert get_site_states(cluster) == {"a": ("failed_over", "c"), "b": ("failed_over", "c"), "c": ("up", "c")}


def test_site_without_fallback_keeps_its_steps_and_why_reports_it(cluster):
    flow = cluster.declare_flow("pinned", site="east")
    cluster.start_simulation()
    cluster.add_worker("w", site="west")
    run = flow.start()

    cluster.advance_clock(100)
    assert get_site_states(cluster)["east"] == ("down", "east")
    assert "site drain east" in str(run.why())
