"""A child program in its own process group, with its output in a file."""

import atexit
import os
import subprocess
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from signal import SIGCONT, SIGKILL, SIGSTOP, Signals
from typing import Self

import psutil

from tests.harness.waiting import wait_until

STANDALONE = Path(__file__).with_name("standalone")
TIMEOUT_SECONDS = 90  # for a program to start or end on a busy machine
SETTING_PREFIXES = ("CELERY_", "CELERYFLOW_", "FLOWER_", "PG", "RABBITMQ_")

Environment = Mapping[str, str | None]


def build_environment(changes: Environment | None = None) -> dict[str, str]:
    """This process's environment without settings that could lead to someone else's server. None removes a name."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith(SETTING_PREFIXES)}
    # Without cached bytecode, each of the suite's hundreds of workers would compile celeryflow again.
    merged = {**inherited, "PYTHONUNBUFFERED": "1", "PYTHONDONTWRITEBYTECODE": None, **(changes or {})}
    return {name: str(value) for name, value in merged.items() if value is not None}


class Process:
    """Can be started again after it has ended; the log is appended to."""

    def __init__(
        self, name: str, command: Sequence[object], *, env: Environment | None = None, cwd: Path | None = None, **popen
    ) -> None:
        self.name = name
        self.command = [str(argument) for argument in command]
        self.env = build_environment(env)
        self._options = {"cwd": cwd, **popen}
        self._popen: subprocess.Popen | None = None
        descriptor, log_path = tempfile.mkstemp(prefix="celeryflow-", suffix=".log")
        os.close(descriptor)
        self.log_path = Path(log_path)
        self._log_start = 0
        self._final_logs: str | None = None
        atexit.register(self.close)

    def __enter__(self) -> Self:
        try:
            self.start()
        except BaseException:
            self.close()
            raise
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def pid(self) -> int:
        return self._popen.pid

    @property
    def running(self) -> bool:
        # Does not reap: until `wait` does, nobody else can be given this process's id or group.
        return self._is_unreaped and _is_alive(psutil.Process(self.pid))

    @property
    def _is_unreaped(self) -> bool:
        return self._popen is not None and self._popen.returncode is None

    def is_ready(self) -> bool:
        return self.running

    def start(self) -> None:
        """Start it unless it is running, and wait until it is ready."""
        if not self.running:
            self.kill()
            self._log_start = self.log_path.stat().st_size
            with self.log_path.open("ab") as log:
                self._popen = subprocess.Popen(
                    self.command,
                    env=self.env,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    start_new_session=True,
                    **self._options,
                )
        self._wait_until(self.is_ready, "become ready", TIMEOUT_SECONDS)

    def restart(self, timeout: float = TIMEOUT_SECONDS, *, signal: int | str = "SIGTERM") -> None:
        self.kill(signal, timeout)
        self.start()

    def logs(self, *, since_start: bool = False) -> str:
        if self._final_logs is not None:
            return self._final_logs
        return self.log_path.read_bytes()[self._log_start if since_start else 0 :].decode(errors="replace")

    def wait_for_log(self, text: str, timeout: float = 30, *, count: int = 1) -> None:
        self._wait_until(lambda: self.logs().count(text) >= count, f"log {text!r}", timeout)

    def _wait_until(self, condition: Callable[[], bool], goal: str, timeout: float) -> None:
        with suppress(TimeoutError):
            wait_until(lambda: condition() or not self.running, timeout)
        if condition():
            return
        if self.running:
            raise TimeoutError(f"{self.name} did not {goal} in {timeout:g} s. Its log ends:\n{self.logs()[-4000:]}")
        raise RuntimeError(f"{self.name} ended before it could {goal}. Its log ends:\n{self.logs()[-4000:]}")

    def children(self, *, recursive: bool = False) -> list[psutil.Process]:
        if not self.running:
            return []
        return [child for child in psutil.Process(self.pid).children(recursive) if _is_alive(child)]

    def send_signal(self, signal: int | str) -> None:
        """Signal the main process alone, without waiting."""
        if self._is_unreaped:
            os.kill(self.pid, Signals[signal] if isinstance(signal, str) else signal)

    def freeze(self) -> None:
        """Suspend it and its children, as a paused machine would be."""
        self.send_signal(SIGSTOP)
        # Until it has stopped, it may still fork.
        wait_until(self._is_stopped, TIMEOUT_SECONDS, waiting_for=f"{self.name} to freeze")
        _signal_each(self.children(recursive=True), SIGSTOP)

    def _is_stopped(self) -> bool:
        return not self.running or psutil.Process(self.pid).status() == psutil.STATUS_STOPPED

    def thaw(self) -> None:
        _signal_each(self.children(recursive=True), SIGCONT)
        self.send_signal(SIGCONT)

    def kill(self, signal: int | str = SIGKILL, timeout: float = TIMEOUT_SECONDS) -> int | None:
        """Signal it and wait for the end. SIGKILL takes its children at the same time. Returns the exit code."""
        if self._popen is None:
            return None
        if signal in (SIGKILL, "SIGKILL"):
            self.freeze()  # so that the list of children is final
            children = self.children(recursive=True)
            self.send_signal(SIGKILL)
            _signal_each(children, SIGKILL)
            wait_until(lambda: not any(map(_is_alive, children)), timeout, waiting_for=f"{self.name}'s children to end")
        else:
            self.send_signal(signal)
            self.thaw()
        return self.wait(timeout)

    def wait(self, timeout: float = TIMEOUT_SECONDS) -> int:
        """Wait for it to end, kill the rest of its process group, and return the exit code."""
        if self._is_unreaped:
            self._wait_until(lambda: not self.running, "end", timeout)
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, SIGKILL)
        return self._popen.wait()

    def close(self) -> None:
        """Stop it permanently. `logs()` still works."""
        atexit.unregister(self.close)
        self.kill()
        self._final_logs = self.logs()
        self.log_path.unlink(missing_ok=True)


def _is_alive(process: psutil.Process) -> bool:
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def _signal_each(processes: list[psutil.Process], signal: int) -> None:
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.send_signal(signal)
