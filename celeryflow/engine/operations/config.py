"""The runtime settings that operators change. Each change is recorded with its actor."""

from celeryflow.domain.config import ALL_FLOWS, parse_site_queue
from celeryflow.engine.core.engine import Engine
from celeryflow.engine.core.unit_of_work import UnitOfWork
from celeryflow.errors import InvalidInput
from celeryflow.model.names import check_key, check_name

_MAX_SIZE = 1_000_000


def set_setting(engine: Engine, kind: str, name: str, value: str | None, actor: str, action: str) -> None:
    """A `value` of None removes the setting."""
    with UnitOfWork(engine) as unit:
        unit.tx.system.bump_config_version()
        if value is None:
            unit.tx.system.delete_settings(kind, [name])
        else:
            unit.tx.system.save_settings(kind, [name], value, unit.now, actor)
        flow, detail = (name, None) if kind in ("pause", "params") else ("", f"{name}: {value or 'none'}")
        unit.record_action(flow, action, actor, "all flows" if kind == "pause" and name == ALL_FLOWS else detail)
        unit.request_admission()


def record_action(engine: Engine, action: str, detail: str, actor: str, *, flow: str = "", run_id: int = 0) -> None:
    with UnitOfWork(engine) as unit:
        unit.record_action(flow, action, actor, detail, run_id)


def set_limit(engine: Engine, name: str, size: int, actor: str) -> None:
    set_setting(engine, "limit", check_name(name, "a limit", InvalidInput), check_size(size, 0), actor, "set limit")


def set_cap(engine: Engine, queue: str, size: int | None, actor: str) -> None:
    base_queue, site = parse_site_queue(check_key(queue, "queue"))
    if site:
        raise InvalidInput(f"Set the cap on {base_queue!r}. It then applies to that queue at each site.")
    set_setting(engine, "cap", queue, None if size is None else check_size(size, 1), actor, "set cap")


def check_size(size: int, minimum: int) -> str:
    if type(size) is not int or not minimum <= size <= _MAX_SIZE:
        raise InvalidInput(f"The size must be an integer from {minimum} to {_MAX_SIZE:,}; got {size!r}.")
    return str(size)
