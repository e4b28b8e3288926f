import pytest

from celeryflow.domain.config import RuntimeConfig, Worker, WorkerProfile
from celeryflow.domain.constraints import (
    BACKFILL_CAP,
    SHARED,
    UNSHARED_KEYS,
    AdmissionKey,
    Capacity,
    Grant,
    decode_admission_key,
    encode_admission_key,
    get_key_range,
)
from celeryflow.domain.placement import ResourceAllocator, best_fit, least_loaded
from tests.domain.in_memory_run import NOW

LIMITED = AdmissionKey(SHARED, "pool", "celery")
UNLIMITED = AdmissionKey(SHARED, None, "celery")


def make_worker(name, cpu_count, *, slots=8, busy_slot_count=0, queue="celery", flow="flow", expires_at=NOW + 1):
    profile = WorkerProfile([queue], slots, resources={"cpu": cpu_count}, definitions={flow: "digest"})
    return Worker(f"{name}#1", name, profile, busy_slot_count, 0, 0, NOW, expires_at)


def place_requests(workers, cpu_counts, placement=least_loaded):
    allocator = ResourceAllocator(workers, NOW, placement)
    return [allocator.place_request("flow", "celery", (("cpu", count),)) for count in cpu_counts]


def count_grants(capacity, key, rank=0):
    return sum(capacity.grant_step(key, "flow", rank) is not None for _ in range(2 * BACKFILL_CAP))


def is_in_range(key, key_range):
    return key_range.lower < encode_admission_key(key) < key_range.upper


def test_admission_key_round_trips():
    key = AdmissionKey("flow", "pool", "celery", "east", (("cpu", 0.5),), 2, True, "app", True)

    assert decode_admission_key(encode_admission_key(key)) == key


@pytest.mark.parametrize("limit", [None, "po", "pool", "pool2", "pool.a"])
def test_key_range_selects_exactly_one_limit(limit):
    key = AdmissionKey(SHARED, limit, "celery")

    assert is_in_range(key, get_key_range(SHARED, "pool")) == (limit == "pool")
    assert is_in_range(key, get_key_range(SHARED))
    assert not is_in_range(key, UNSHARED_KEYS)
    assert is_in_range(key._replace(flow="flow"), UNSHARED_KEYS)


def test_limit_counts_running_and_granted_steps():
    capacity = Capacity(RuntimeConfig(limits={"pool": 3}))
    capacity.add_running(LIMITED, None, 1)

    assert count_grants(capacity, LIMITED) == 2
    assert capacity.get_page_size(LIMITED, 100) == 1  # a step of a higher priority could still be admitted


def test_unknown_limit_admits_nothing():
    assert Capacity(RuntimeConfig()).get_page_size(LIMITED, 100) == 0


@pytest.mark.parametrize(
    ("rank", "slow_queue", "expected"), [(0, None, 0), (-1, None, 1), (0, "celery", 0), (0, "other", 1)]
)
def test_queued_step_reserves_a_slot_unless_outranked_or_delayed_in_another_queue(rank, slow_queue, expected):
    capacity = Capacity(RuntimeConfig(limits={"pool": 1}))
    capacity.add_queued(LIMITED, None, 1, 0, slow_queue)

    assert count_grants(capacity, LIMITED, rank) == expected


def test_cap_counts_queued_and_running_steps():
    capacity = Capacity(RuntimeConfig(caps={"celery": 5}))
    capacity.in_flight["celery"].running = 1
    capacity.in_flight["celery"].queued[0] = 2

    assert count_grants(capacity, UNLIMITED) == 2


def test_higher_priority_does_not_wait_for_a_backlog_that_predates_the_cap():
    capacity = Capacity(RuntimeConfig(caps={"celery": 2}))
    capacity.in_flight["celery"].queued[0] = 100

    assert (count_grants(capacity, UNLIMITED, rank=0), count_grants(capacity, UNLIMITED, rank=-1)) == (0, 2)


def test_backfill_has_a_default_cap():
    assert count_grants(Capacity(RuntimeConfig()), UNLIMITED._replace(is_backfill=True)) == BACKFILL_CAP


def test_large_request_reserves_a_worker_against_smaller_requests():
    large, small = (UNLIMITED._replace(resources=(("cpu", count),)) for count in (4, 1))
    capacity = Capacity(RuntimeConfig())
    capacity.allocator = ResourceAllocator([make_worker("w", 4)], NOW, least_loaded)

    grants = [capacity.grant_step(key, "flow", 0) for key in (small, large, small)]

    assert grants == [Grant("celery", "w"), None, None]


def test_request_that_no_worker_can_serve_reserves_nothing():
    too_large, small = (LIMITED._replace(resources=(("cpu", count),)) for count in (5, 1))
    capacity = Capacity(RuntimeConfig(limits={"pool": 1}))
    capacity.allocator = ResourceAllocator([make_worker("w", 4)], NOW, least_loaded)

    assert [capacity.grant_step(key, "flow", 0) for key in (too_large, small)] == [None, Grant("celery", "w")]


@pytest.mark.parametrize(("placement", "expected"), [(least_loaded, "ababab"), (best_fit, "aaabbb")])
def test_placement_policy_spreads_or_packs(placement, expected):
    workers = [make_worker("a", 3), make_worker("b", 3)]

    assert place_requests(workers, [1] * 7, placement) == [*expected, None]


def test_fractional_requests_fill_a_worker_exactly():
    assert place_requests([make_worker("w", 1, slots=20)], [0.1] * 11) == ["w"] * 10 + [None]


def test_worker_gets_no_more_steps_than_it_has_slots():
    assert place_requests([make_worker("w", 8, slots=2)], [1] * 3) == ["w", "w", None]


def test_worker_with_an_idle_slot_is_preferred():
    assert place_requests([make_worker("busy", 8, busy_slot_count=8), make_worker("idle", 1)], [1]) == ["idle"]


@pytest.mark.parametrize("options", [{"expires_at": NOW}, {"queue": "other"}, {"flow": "other"}])
def test_worker_is_ineligible_without_a_lease_the_queue_or_the_flow(options):
    assert place_requests([make_worker("w", 8, **options)], [1]) == [None]
