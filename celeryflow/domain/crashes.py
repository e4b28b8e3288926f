"""Decides whether an attempt that was lost with its process counts against MAX_LOST_ATTEMPTS.

A shutdown never does. The crash of a whole worker ends every attempt in it, and any of them may have caused it, so at
first none is charged. A step that is involved in repeated crashes then runs alone in its process, where it is charged.
"""

from enum import StrEnum

from celeryflow.domain.config import RuntimeConfig, get_worker_name
from celeryflow.domain.outcomes import LossKind, Lost
from celeryflow.domain.state import Step

_CRASHES_BEFORE_ISOLATION = 2


class LossCause(StrEnum):
    POOL_PROCESS_EXIT = "its process ended"
    SHUTDOWN = "was shut down"
    WORKER_CRASH = "it stopped renewing its lease"


def needs_isolation(step: Step) -> bool:
    return step.worker_crash_count >= _CRASHES_BEFORE_ISOLATION


def classify_loss(step: Step, cause: LossCause, config: RuntimeConfig) -> Lost:
    if cause == LossCause.WORKER_CRASH and any(
        each.id == step.worker and not each.profile.queues for each in config.workers
    ):
        cause = LossCause.SHUTDOWN  # it had stopped consuming, and was killed at the end of a grace period
    is_crash = cause == LossCause.WORKER_CRASH
    is_charged = cause == LossCause.POOL_PROCESS_EXIT or (is_crash and needs_isolation(step))
    error = f"Worker lost: {get_worker_name(step.worker)} was running it, and {cause}."
    return Lost(error, None, LossKind.CHARGED if is_charged else LossKind.UNCHARGED, is_crash)
