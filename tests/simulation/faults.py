"""Fault injectors. The ports ask one at each fault point whether to inject a fault."""

from collections import Counter

_PROCESS_FAULTS = ("kill task", "kill worker", "freeze worker")
FAULTS_BY_POINT = {
    "before read": ("error",),
    "before commit": (*_PROCESS_FAULTS, "error"),
    "after commit": (*_PROCESS_FAULTS, "error", "lose later commits"),
    "before publish": (*_PROCESS_FAULTS, "error"),
    "after publish": (*_PROCESS_FAULTS, "error", "flush broker"),
    "in body": _PROCESS_FAULTS,
    "message": ("drop", "duplicate", "delay"),
}


class FaultInjector:
    """This base class injects no faults."""

    def __init__(self):
        self.injected_counts = Counter()
        self.is_disabled = False

    def draw_fault(self, point, is_periodic=False):
        """`is_periodic` is true in a heartbeat or a sweeper, which reaches its fault points repeatedly."""
        fault = None if self.is_disabled else self.choose_fault(point, is_periodic)
        if fault:
            self.injected_counts[point, fault] += 1
        return fault

    def choose_fault(self, point, is_periodic):
        return None


class RandomFaults(FaultInjector):
    """Each seed has its own subset of faults and its own rate, which finds more bugs than a uniform distribution."""

    def __init__(self, random):
        super().__init__()
        self._random = random
        self._rate = random.choice([0.01, 0.03, 0.08])
        self._enabled_faults = {
            point: [fault for fault in faults if random.random() < 0.6] for point, faults in FAULTS_BY_POINT.items()
        }

    def choose_fault(self, point, is_periodic):
        rate = self._rate * (3 if point in ("message", "in body") else 0.3 if is_periodic else 1)
        if self._enabled_faults[point] and self._random.random() < rate:
            return self._random.choice(self._enabled_faults[point])
        return None


class DuplicateAndDelayFaults(FaultInjector):
    """Messages are duplicated and reordered, but never lost."""

    def __init__(self, random):
        super().__init__()
        self._random = random

    def choose_fault(self, point, is_periodic):
        return self._random.choice([None, "duplicate", "delay"]) if point == "message" else None


class SingleFault(FaultInjector):
    """Injects `fault` when `point` is reached for the `occurrence`th time, not counting periodic threads."""

    def __init__(self, point, fault, occurrence):
        super().__init__()
        self._point, self._fault, self._remaining_count = point, fault, occurrence

    def choose_fault(self, point, is_periodic):
        if point != self._point or is_periodic:
            return None
        self._remaining_count -= 1
        return self._fault if self._remaining_count == 0 else None
