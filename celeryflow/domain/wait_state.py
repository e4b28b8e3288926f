"""The stored state of a node's waits: one record for each, under its identity and its count among identical waits."""

import json
from collections import Counter
from collections.abc import Callable
from typing import Any

type WaitRecord = dict[str, Any]


class WaitState:
    """Matches the waits of one execution with the records of earlier ones. A record matches at most one wait."""

    def __init__(self, stored: str | None) -> None:
        self.records: dict[str, Any] = json.loads(stored or "{}")
        self._unmatched = {key: record for key, record in self.records.items() if isinstance(record, dict)}
        self._counts: Counter[str] = Counter()
        self._added_poll_digests: set[str] = set()

    def match_notification(self, name: str, deadline: float | None) -> WaitRecord:
        record: WaitRecord = self.records.setdefault(self._next_key(f"notification {name}"), {"until": deadline})
        return record

    def match_sleep(self, digest: str, seconds: float, deadline: float) -> WaitRecord:
        """`digest` is that of its name or its call. A computed duration may differ from one execution to the next."""
        positional_key, key = self._next_key("sleep"), self._next_key(f"sleep {digest} {seconds!r}")
        record = (
            self._take(key)
            or self._take_first(lambda other: other.get("call") == digest)
            or self._take(positional_key)
            or {"until": deadline}
        )
        self.records[key] = record | {"call": digest}
        return record

    def match_poll(
        self, *, name: str, code: str, arguments: str, description: str, deadline: float | None
    ) -> WaitRecord:
        """`name`, `code` and `arguments` are digests. A value is reused only for equal `name` and `arguments`."""

        def is_continued(other: WaitRecord) -> bool:
            # A pending wait keeps its deadline if either changes with each execution, or it would never time out.
            is_same = other.get("name") == name or (other.get("code"), other.get("arguments")) == (code, arguments)
            return is_pending_poll(other) and (is_same or ("name" not in other and other["what"] == description))

        positional_key, key = self._next_key("poll"), self._next_key(f"poll {name} {arguments}")
        record = self._take(key)
        # Version 0.1.0 stored waits by position, with a description only while they were unmet.
        if not record and self._unmatched.get(positional_key, {}).get("what", description) == description:
            record = self._take(positional_key)
        record = record or self._take_first(is_continued)
        if not record:
            record = {"until": deadline}
            self._added_poll_digests.add(code)
        record |= {"name": name, "code": code, "arguments": arguments}
        self.records[key] = record
        return record

    def count_deferral(self) -> int:
        """Count that a worker without the node's code has deferred it, and return the total."""
        count: int = self.records.get("deferral_count", 0) + 1
        self.records["deferral_count"] = count
        return count

    def discard_superseded_polls(self) -> None:
        """Call at the wait that suspended the last execution, so that polling cannot grow the state without bound."""
        while self._take_first(lambda other: other.get("code") in self._added_poll_digests):
            pass

    def _next_key(self, identity: str) -> str:
        self._counts[identity] += 1
        return f"{identity} #{self._counts[identity]}"

    def _take(self, key: str) -> WaitRecord | None:
        return self._unmatched.pop(key, None) and self.records.pop(key)

    def _take_first(self, matches: Callable[[WaitRecord], bool]) -> WaitRecord | None:
        return next((self._take(key) for key, record in self._unmatched.items() if matches(record)), None)


def reset_waits_for_retry(stored: str | None) -> str | None:
    """A retry polls and waits for notifications again, but does not repeat a sleep."""
    return stored and json.dumps({key: record for key, record in json.loads(stored).items() if key.startswith("sleep")})


def get_pending_poll(stored: str | None) -> str | None:
    """Return the description of the poll that last suspended a node, if one did."""
    return next((each["what"] for each in reversed(json.loads(stored or "{}").values()) if is_pending_poll(each)), None)


def is_pending_poll(record: object) -> bool:
    return isinstance(record, dict) and "what" in record and not record.get("timed_out")
