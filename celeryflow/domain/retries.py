"""Retry delays."""

from celeryflow.model.specs import NodeSpec

_MAX_RETRY_DELAY_SECONDS = 3600.0
_MAX_OUTAGE_DELAY_SECONDS = 10.0


def compute_backoff(*, base_delay: float, failure_count: int, max_delay: float) -> float:
    return min(base_delay * 2.0 ** min(failure_count - 1, 40), max_delay)


def compute_outage_delay(lost_count: int, jitter: float) -> float:
    """Return the seconds until the attempt that follows `lost_count` lost ones. `jitter` is from 0 to 1."""
    return compute_backoff(base_delay=0.25, failure_count=lost_count, max_delay=_MAX_OUTAGE_DELAY_SECONDS) * (
        1 + jitter / 2
    )


def compute_retry_delay(options: NodeSpec, failure_count: int, jitter: float) -> float | None:
    """Return the seconds until the next attempt, or None past max_retries. `jitter` is from 0 to 1."""
    if failure_count > options.max_retries:
        return None
    max_delay = max(options.retry_delay, _MAX_RETRY_DELAY_SECONDS)
    delay = compute_backoff(base_delay=options.retry_delay, failure_count=failure_count, max_delay=max_delay)
    return delay * (1 + jitter / 10)
