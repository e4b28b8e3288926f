"""Mapping a step's priority_rank to a message priority.

A node with the default priority is sent exactly as a plain task is, so the two share a queue in order of arrival.
"""

from enum import Enum, auto

from celery import Celery

# Redis serves the lowest number first, and plain tasks default to 0, so urgent nodes need lists that precede it.
REDIS_URGENT_PRIORITIES = (-2, -1)
_REDIS_DEFAULT_STEPS = (0, 3, 6, 9)  # as in kombu.transport.redis, whose import takes 0.1 s


class PriorityBand(Enum):
    HIGHEST = auto()
    HIGH = auto()
    DEFAULT = auto()
    LOW = auto()


def get_band(priority_rank: int, top_priority: int) -> PriorityBand:
    """`top_priority` is the highest `priority=` that the app declares."""
    if priority_rank >= 0:
        return PriorityBand.LOW if priority_rank else PriorityBand.DEFAULT
    return PriorityBand.HIGHEST if -priority_rank >= top_priority else PriorityBand.HIGH


def get_message_priority(band: PriorityBand, default_priority: int | None, *, is_amqp: bool) -> int | None:
    """`default_priority` is the priority that Celery would give to a plain task."""
    match band:
        case PriorityBand.DEFAULT:
            return default_priority
        case PriorityBand.LOW:
            return 0 if is_amqp else 9
        case PriorityBand.HIGH:  # a quorum queue treats 5 and above as high
            return max(6, (default_priority or 0) + 1) if is_amqp else REDIS_URGENT_PRIORITIES[1]
        case PriorityBand.HIGHEST:
            return max(9, (default_priority or 0) + 2) if is_amqp else REDIS_URGENT_PRIORITIES[0]


def get_redis_priority_steps(app: Celery) -> list[int]:
    return [*REDIS_URGENT_PRIORITIES, *app.conf.broker_transport_options.get("priority_steps", _REDIS_DEFAULT_STEPS)]
