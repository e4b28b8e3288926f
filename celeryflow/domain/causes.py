"""The result of why(), and the commands that its remedies quote."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

SCHEDULER = "scheduler"
FLOW_ERROR = "flow_error"

_MAX_PRINTED_CAUSES = 20


@dataclass(frozen=True)
class Cause:
    """One thing that blocks a run, and how to clear it."""

    kind: str
    message: str
    remedy: str
    flow: str
    key: str | None = None
    node: str | None = None
    subject: str | None = None  # the notification, limit or queue
    count: int = 1  # the number of runs or nodes that it represents

    @property
    def id(self) -> str:
        """It is equal for all the runs that this cause blocks."""
        if self.kind == SCHEDULER:
            return SCHEDULER
        if self.kind == FLOW_ERROR:
            return f"{FLOW_ERROR}:{self.flow}"
        if self.kind in ("limit", "cap", "queued", "no_worker", "pause", "max_active_runs", "resources"):
            return f"{self.kind}:{self.subject}"
        if self.kind in ("missing", "not_due"):
            return f"{self.kind}:{self.flow}/{self.key}"
        return f"{self.kind if self.kind in ('failed', 'cancelled', 'stale') else 'run'}:{self.flow}/{self.key}"

    @property
    def is_progress(self) -> bool:
        return self.kind in ("running", "queued", "max_active_runs")

    def __str__(self) -> str:
        return f"{self.message}{f' ({self.count - 1:,} more like it.)' if self.count > 1 else ''} {self.remedy}"


@dataclass(frozen=True)
class Why:
    flow: str
    key: str
    state: str
    causes: Sequence[Cause]
    through: int = 0  # unfinished runs between this one and its causes, theirs included

    def __iter__(self) -> Iterator[Cause]:
        return iter(self.causes)

    def __str__(self) -> str:
        behind = f", behind {self.through:,} unfinished run{'s' * (self.through > 1)}" if self.through else ""
        lines = [
            f"{self.flow}/{self.key} {'has' if self.state in ('succeeded', 'failed') else 'is'} {self.state}{behind}."
        ]
        lines += (f"- {cause}" for cause in self.causes[:_MAX_PRINTED_CAUSES])
        if len(self.causes) > _MAX_PRINTED_CAUSES:
            lines.append(f"- ... and {len(self.causes) - _MAX_PRINTED_CAUSES:,} more.")
        return "\n".join(lines)


def format_command(verb: str, *arguments: str | None) -> str:
    return f"`celeryflow {shlex.join(filter(None, (verb, *arguments)))}`"


def format_run_command(verb: str, flow: str, key: str, *more: str) -> str:
    # On its own, a key that starts with a dash would be read as an option.
    return format_command(verb, *([f"{flow}/{key}"] if key.startswith("-") else [flow, key]), *more)
