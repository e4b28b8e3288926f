"""A real `celery worker`, `celery beat` or `celery flower`."""

import os
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal
from uuid import uuid4

import celery

from tests.harness.process import STANDALONE, Environment, Process
from tests.harness.programs import ROOT
from tests.harness.server import HOST, is_listening, release_port, reserve_port

_READY_LINES = {"worker": "The worker is consuming.", "beat": "beat: Starting..."}


class CeleryProcess(Process):
    """`pool`, `concurrency`, `queues` and `loglevel` are for workers. `args` come last, so they win."""

    def __init__(
        self,
        module: str,
        role: Literal["worker", "beat", "flower"] = "worker",
        *,
        env: Environment,
        cwd: Path = ROOT,
        args: Sequence[object] = (),
        pool: str = "prefork",
        concurrency: int = 2,
        queues: str | Sequence[str] | None = None,
        loglevel: str = "INFO",
    ) -> None:
        if not env.get("CELERY_BROKER_URL"):
            raise ValueError("Put CELERY_BROKER_URL in env, or Celery may connect to a broker that is not ours.")
        self.role = role
        self.id = uuid4().hex[:12]
        self.port = None
        self._queues = queues.split(",") if isinstance(queues, str) else list(queues or ())
        self._loglevel = loglevel
        self._temporary_directory = Path(tempfile.mkdtemp(prefix="celeryflow-"))
        name = f"{role}@{self.id}"
        if role == "worker":
            options = [f"--hostname={name}", f"--pool={pool}", f"--concurrency={concurrency}", f"--loglevel={loglevel}"]
            options += ["--without-gossip", "--without-mingle", "--include=announce_ready"]
            options += [f"--queues={','.join(self._queues)}"] if queues else []
        elif role == "beat":
            options = ["--loglevel=INFO", f"--schedule={self._temporary_directory / 'schedule'}"]
        else:
            self.port = reserve_port()
            self.url = f"http://{HOST}:{self.port}"
            options = [f"--address={HOST}", f"--port={self.port}"]
        python_path = os.pathsep.join(filter(None, [env.get("PYTHONPATH"), str(STANDALONE)]))
        command = [sys.executable, "-m", "celery", "-A", module, role, *options, *args]
        super().__init__(name, command, env={**env, "PYTHONPATH": python_path}, cwd=cwd)

    def is_ready(self) -> bool:
        if self.role == "flower":
            return self.running and is_listening(self.port)
        return self.running and _READY_LINES[self.role] in self.logs(since_start=True)

    def close(self) -> None:
        super().close()
        shutil.rmtree(self._temporary_directory, ignore_errors=True)
        release_port(self.port)

    # The rest is what pytest-celery's nodes ask of a container.

    ready, teardown = is_ready, close

    @property
    def status(self) -> str:
        return "running" if self.running else "exited"

    def reload(self) -> None:
        """Nothing is cached."""

    def version(self) -> str:
        return celery.__version__

    def log_level(self) -> str:
        return self._loglevel

    def worker_name(self) -> str:
        return self.role

    def worker_queue(self) -> str:
        return self._queues[0] if self._queues else "celery"
