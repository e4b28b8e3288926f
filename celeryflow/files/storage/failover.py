"""Two stores that act as one.

All shared state is in the stores themselves, so workers need no other coordination:

- Each store holds the latest `FailoverState` that reached it. The one with the highest number is current.
- A write or removal deletes the other store's copy. If that store is unavailable, a timestamped tombstone is written
  instead, so that the stale copy is ignored when the store recovers.
"""

import json
import logging
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from typing import Any

from celeryflow.files.errors import FileError, FileMissing, StoreUnavailable
from celeryflow.files.storage.store import Store
from celeryflow.files.storage.streams import Entry, Producer, Source
from celeryflow.files.storage.urls import join_path, redact_url

logger = logging.getLogger(__name__)

ROLES = ("primary", "standby")
UNLIMITED_DEPTH = 1000
_STATE_PATH = ".celeryflow/active.json"
_TOMBSTONE_DIRECTORY = ".celeryflow/superseded"
_PENDING_REMOVAL_DIRECTORY = ".celeryflow/discarded"


@dataclass(frozen=True, order=True)
class FailoverState:
    """Which store receives writes, since when and why. The field names are JSON keys in users' stores."""

    number: int = 0
    at: float = 0.0
    active: str = "primary"
    pinned: bool = False
    reason: str = "never switched"


class Failover:
    """Writes go to the active store, and reads find a file on either. An outage or an operator switches them."""

    def __init__(self, primary: Store | str, standby: Store | str, *, retry_after: float = 30.0) -> None:
        stores = [store if isinstance(store, Store) else Store(store) for store in (primary, standby)]
        if not all(store.url for store in stores) or stores[0].url == stores[1].url:
            raise FileError("primary and standby must name different directories or buckets.")
        self.stores = dict(zip(ROLES, stores, strict=True))
        self._retry_after = retry_after
        self._failed_at: dict[str, float] = {}

    def read_state(self) -> FailoverState:
        """Read the current state. Every write does, so a switch takes effect in every worker immediately."""
        states = self._call_both(_read_state)
        latest = max(states.values())
        for role in (role for role, state in states.items() if state < latest):
            with suppress(FileError):  # a recovered store receives the switches that it missed
                self._write_state(role, latest)
        return latest

    def list_reachable_roles(self) -> list[str]:
        self._failed_at.clear()
        return list(self._call_both(_read_state))

    def switch_to(self, role: str, *, pin: bool = False, reason: str = "switched by an operator") -> FailoverState:
        """Send all writes to "primary" or "standby". With `pin`, an outage fails them instead of switching."""
        if role not in ROLES:
            raise FileError(f"There is no store {role!r}. Switch to 'primary' or 'standby'.")
        self._failed_at.pop(role, None)
        state = FailoverState(self.read_state().number + 1, time.time(), role, pin, reason)
        self._write_state(role, state)
        with suppress(StoreUnavailable):
            self._write_state(_get_other_role(role), state)
        return state

    def publish(self, path: str, produce: Producer, *, mirror: bool = False) -> None:
        state = self.read_state()
        role = state.active
        previous_entries = self._call_both(lambda store: store.stat(path))
        try:
            self._call(role, lambda store: store.publish(path, produce))
        except StoreUnavailable as outage:
            if outage.store is not self.stores[role] or state.pinned:
                raise
            latest = self.read_state()  # an operator or another worker may have switched meanwhile
            if latest.active == role and latest.pinned:
                raise
            role = _get_other_role(role)
            if latest.active != role:
                self.switch_to(role, reason=f"the {state.active} was unavailable")
                logger.warning("Writes now go to the %s store. %s", role, outage)
            self._call(role, lambda store: store.publish(path, produce))
        self._invalidate_other_copy(role, path, previous_entries.get(_get_other_role(role)))
        if mirror and not state.pinned:
            with suppress(StoreUnavailable):
                self._call(_get_other_role(role), lambda store: store.publish(path, produce))

    def move(self, path: str, target_path: str) -> None:
        role, _ = self._find_newest_copy(path)
        if role == self.read_state().active:
            previous_entries = self._call_both(lambda store: store.stat(target_path))
            self._call(role, lambda store: store.move(path, target_path))
            self._invalidate_other_copy(role, target_path, previous_entries.get(_get_other_role(role)))
        else:
            with self.open_source(path) as source:
                self.publish(target_path, lambda sink: sink.copy(source, 0, source.size))
        self.remove(path)

    def open_source(self, path: str) -> Source:
        role, _ = self._find_newest_copy(path)
        return self._call(role, lambda store: store.open_source(path))

    def stat(self, path: str) -> Entry | None:
        try:
            return self._find_newest_copy(path)[1]
        except FileMissing:
            return None

    def list_names(self, directory: str, max_depth: int, *, partial: bool = False) -> list[str]:
        tombstone_directory = join_path(_TOMBSTONE_DIRECTORY, directory)
        listings = self._call_both(
            lambda store: (store.list_names(directory, max_depth), store.list_names(tombstone_directory, max_depth))
        )
        if len(listings) < 2 and not partial:
            reason = "One of the two stores is unavailable, so files may be missing from the list."
            raise StoreUnavailable(reason, kind="unavailable").add_location(directory)
        tombstones = {name for _, tombstone_names in listings.values() for name in tombstone_names}
        names = {name for file_names, _ in listings.values() for name in file_names}
        return [name for name in names if name not in tombstones or self.stat(join_path(directory, name))]

    def remove(self, path: str) -> None:
        for role in self._call_both(lambda store: store.remove(path)):
            self._invalidate_other_copy(role, path, None)

    def remove_tree(self, directory: str, *, partial: bool = False) -> None:
        if len(self._call_both(_read_state)) < 2:
            for name in self.list_names(directory, UNLIMITED_DEPTH, partial=True):
                self.remove(join_path(directory, name))
        if len(self._call_both(lambda store: store.remove_tree(directory))) == 2:
            self._call_both(lambda store: store.remove_tree(join_path(_TOMBSTONE_DIRECTORY, directory)))
        elif not partial:
            reason = "One of the two stores is unavailable, so its files in this directory remain."
            raise StoreUnavailable(reason, kind="unavailable").add_location(directory)

    def discard_tree(self, directory: str) -> None:
        """If a store is unavailable, record the removal for a later call that reaches both."""
        try:
            self.remove_tree(directory)
        except StoreUnavailable:
            record_path = join_path(_PENDING_REMOVAL_DIRECTORY, uuid.uuid4().hex)
            self._call_both(lambda store: _write_json(store, record_path, {"folder": directory}))
            return
        with suppress(StoreUnavailable):
            for store in self.stores.values():
                for name in store.list_names(_PENDING_REMOVAL_DIRECTORY, 1):
                    record_path = join_path(_PENDING_REMOVAL_DIRECTORY, name)
                    if record := _read_json(store, record_path):  # unless another worker has just processed it
                        self.remove_tree(record["folder"])
                        store.remove(record_path)

    def _write_state(self, role: str, state: FailoverState) -> None:
        self._call(role, lambda store: _write_json(store, _STATE_PATH, asdict(state)))

    def _invalidate_other_copy(self, role: str, path: str, stale_entry: Entry | None) -> None:
        """Remove only `stale_entry`, or two writers concurrent with a switch could remove each other's file."""
        tombstone_path = join_path(_TOMBSTONE_DIRECTORY, path)

        def remove_stale_copy(store: Store) -> bool:
            if store.stat(path) != stale_entry:
                return False
            if stale_entry:
                store.remove(path)
            store.remove(tombstone_path)
            return True

        with suppress(FileError):
            if self._call(_get_other_role(role), remove_stale_copy):
                self._call(role, lambda store: store.remove(tombstone_path))
                return
        self._call(role, lambda store: _write_json(store, tombstone_path, {"at": time.time()}))

    def _find_newest_copy(self, path: str) -> tuple[str, Entry]:
        def read_last_change(store: Store) -> tuple[float, Entry | None]:
            entry, tombstone = store.stat(path), _read_json(store, join_path(_TOMBSTONE_DIRECTORY, path))
            return max(entry.modified if entry else -1, tombstone.get("at", -1)), entry

        changes = self._call_both(read_last_change)
        role = max(changes, key=lambda role: changes[role][0])
        changed_at, entry = changes[role]
        if entry:
            return role, entry
        if len(changes) < 2 and changed_at < 0:
            reason = f"The file is not on the {role} store, and the {_get_other_role(role)} store is unavailable."
            raise StoreUnavailable(reason, kind="unavailable").add_location(path)
        raise FileMissing("Neither store has this file.", kind="missing").add_location(path)

    def _call[T](self, role: str, operation: Callable[[Store], T]) -> T:
        """Skip a store for `retry_after` seconds after it fails, since each call may block until a timeout."""
        store, now = self.stores[role], time.monotonic()
        failed_roles = {
            name for name, failed_at in list(self._failed_at.items()) if now - failed_at < self._retry_after
        }
        if failed_roles == {role}:
            reason = f"The {role} store was unavailable within the last retry_after={self._retry_after:g} seconds."
            outage = StoreUnavailable(reason, kind="unavailable")
            outage.store = store
            raise outage
        try:
            result = operation(store)
        except StoreUnavailable as error:
            if error.store is store:
                self._failed_at[role] = time.monotonic()
            raise
        self._failed_at.pop(role, None)
        return result

    def _call_both[T](self, operation: Callable[[Store], T]) -> dict[str, T]:
        results, outages = {}, []
        # A failed store is called last, so that it is retried if the other fails too.
        for role in sorted(ROLES, key=lambda role: role in self._failed_at):
            try:
                results[role] = self._call(role, operation)
            except StoreUnavailable as outage:
                outages.append(str(outage))
        if not results:
            raise StoreUnavailable(f"Both stores are unavailable. {' '.join(outages)}", kind="unavailable")
        return {role: results[role] for role in ROLES if role in results}


def _get_other_role(role: str) -> str:
    return ROLES[1 - ROLES.index(role)]


def _read_state(store: Store) -> FailoverState:
    return FailoverState(**_read_json(store, _STATE_PATH))


def _read_json(store: Store, path: str) -> dict[str, Any]:
    try:
        with store.open_source(path) as source:
            return dict(json.loads(source.read(0, source.size)))
    except FileMissing:
        return {}
    except ValueError, TypeError:
        error = FileError("This failover metadata file is corrupt. Remove it.")
        raise error.add_location(redact_url(join_path(store.url, path))) from None


def _write_json(store: Store, path: str, content: dict[str, Any]) -> None:
    store.publish(path, lambda sink: sink.write(json.dumps(content).encode()))
