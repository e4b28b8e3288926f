"""Measuring CPU time while checking every result."""

import resource
import time
from collections.abc import Callable, Sequence


def check_result(actual: object, expected: object) -> None:
    if actual != expected:
        raise SystemExit(f"Wrong result: expected {expected!r:.200}, got {actual!r:.200}")


def measure_seconds(work: Callable[[], object], expected: object) -> tuple[float, float]:
    """Return the CPU seconds, including child processes, and the elapsed seconds."""

    def get_cpu_seconds() -> float:
        children = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.process_time() + children.ru_utime + children.ru_stime

    cpu_start, elapsed_start = get_cpu_seconds(), time.perf_counter()
    result = work()
    seconds = get_cpu_seconds() - cpu_start, time.perf_counter() - elapsed_start
    check_result(result, expected)
    return seconds


def measure_alternately(workloads: Sequence[Callable[[], object]], expected: object, repeat: int) -> list[float]:
    """Return the lowest CPU seconds of each workload over `repeat` rounds."""
    rounds = [[measure_seconds(work, expected)[0] for work in workloads] for _ in range(repeat)]
    return [min(seconds) for seconds in zip(*rounds, strict=True)]
