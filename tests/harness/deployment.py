"""One module of tasks and flows, with the workers, beat and Flower that serve it."""

import importlib
import inspect
import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Self
from uuid import uuid4

import pytest
from celery import Celery
from celery._state import _on_app_finalizers

from tests.harness.brokers import Redis
from tests.harness.celery_process import CeleryProcess
from tests.harness.nodes import Worker
from tests.harness.postgres import run_sql
from tests.harness.process import STANDALONE, TIMEOUT_SECONDS, Environment, Process, build_environment
from tests.harness.programs import ROOT
from tests.harness.source import complete_source
from tests.harness.waiting import wait_until

_CELERYFLOW = Path(sysconfig.get_path("scripts")) / "celeryflow"


class Deployment:
    """Its settings stay in `os.environ` until it is closed, because Celery reads them late."""

    def __init__(self, source: str | Path, *, database_url: str, redis: Redis, env: Environment | None = None) -> None:
        self.name = f"deployed_{uuid4().hex[:10]}"
        self.database_url = database_url
        self.redis = redis
        self.processes: list[Process] = []
        settings = {"CELERY_BROKER_URL": redis.url, "CELERYFLOW_DATABASE": database_url, **(env or {})}
        self._cleanup = ExitStack()
        with self._cleanup:  # undone at once if the module fails to load
            self.directory = Path(tempfile.mkdtemp(prefix="celeryflow-"))
            self._cleanup.callback(shutil.rmtree, self.directory, ignore_errors=True)
            self.env = build_environment({"PYTHONPATH": f"{self.directory}{os.pathsep}{ROOT}", **settings})
            self._enter_environment(settings)
            self._hooks = self._load(f"{self.name}_hooks", (STANDALONE / "task_hooks.py").read_text())
            self._cleanup.callback(_unregister_shared_tasks, self.name)
            self.rewrite(source)
            self._cleanup = self._cleanup.pop_all()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    @property
    def app(self) -> Celery:
        return self.module.app

    @property
    def flows(self):
        return self.module.flows

    def rewrite(self, source: str | Path) -> None:
        """Replace the module, here and for processes yet to start. Running ones keep the old code."""
        _unregister_shared_tasks(self.name)
        self.module = self._load(self.name, complete_source(source, hooks=self._hooks.__name__))
        for app in vars(self.module).values():
            if issubclass(type(app), Celery):  # isinstance would evaluate Celery's lazy task proxies
                self._pin_broker(app)
                self._cleanup.callback(app.close)
        if close := getattr(getattr(self.module, "flows", None), "close", None):
            self._cleanup.callback(close)

    def start_worker(
        self,
        concurrency: int = 2,
        pool: str = "prefork",
        queues: str | Sequence[str] | None = None,
        env: Environment | None = None,
        args: Sequence[object] = (),
        loglevel: str = "INFO",
    ) -> Worker:
        process = self._start_celery(
            "worker", env, args, concurrency=concurrency, pool=pool, queues=queues, loglevel=loglevel
        )
        return Worker(process, self.app)

    def start_beat(self, *args: object, env: Environment | None = None) -> CeleryProcess:
        return self._start_celery("beat", env, args)

    def start_flower(self, *args: object, env: Environment | None = None) -> CeleryProcess:
        return self._start_celery("flower", env, args)

    def run_cli(
        self, *args: object, env: Environment | None = None, input: str = "", timeout: float = TIMEOUT_SECONDS
    ) -> subprocess.CompletedProcess[str]:
        """Run `celeryflow -A module ARGS` to its end."""
        options = {
            "env": build_environment(self._merge_env(env)),
            "cwd": self.directory,
            "input": input,
            "timeout": timeout,
        }
        return subprocess.run(self._build_cli_command(args), capture_output=True, text=True, **options)

    def spawn(self, *args: object, env: Environment | None = None) -> Process:
        """Start `celeryflow -A module ARGS` and leave it running."""
        env = self._merge_env(env)
        return self._start(Process("celeryflow", self._build_cli_command(args), env=env, cwd=self.directory))

    def run_sql(self, text: str, *params: object) -> list[tuple]:
        """Run and commit one statement, with `%s` for each parameter."""
        return run_sql(self.database_url, text, *params)

    def get_records(self, *first_fields: object) -> list[tuple]:
        """What tasks passed to `record`, oldest first; only those that begin with `first_fields`, if given."""
        return self._hooks.get_records(*first_fields)

    def wait_until_blocked(self, name: str, count: int = 1, timeout: float = 30) -> int:
        """Wait for call number `count` of `block_until_released(name)`, and return the id of its process."""
        wait_until(
            lambda: len(self._hooks.list_blocked_pids(name)) >= count,
            timeout,
            waiting_for=f"block_until_released({name!r})",
        )
        return self._hooks.list_blocked_pids(name)[count - 1]

    def release(self, name: str) -> None:
        self._hooks.release(name)

    def logs(self) -> str:
        return "\n".join(f"== {process.name} ==\n{process.logs()}" for process in self.processes)

    def close(self) -> None:
        with self._cleanup, ExitStack() as first:
            if self.directory.exists():
                first.callback(self._hooks.release_all)  # a task blocked in this process would block `flows.close()`
            for process in self.processes:
                first.callback(process.close)

    def _enter_environment(self, settings: Environment) -> None:
        patch = self._cleanup.enter_context(pytest.MonkeyPatch.context())
        patch.syspath_prepend(self.directory)
        for name in settings:
            if name in self.env:
                patch.setenv(name, self.env[name])
            else:
                patch.delenv(name, raising=False)

    def _load(self, name: str, text: str):
        (self.directory / f"{name}.py").write_text(text)
        # Cached bytecode counts as valid when a file of the same size is written within the same second.
        shutil.rmtree(self.directory / "__pycache__", ignore_errors=True)
        sys.modules.pop(name, None)
        self._cleanup.callback(sys.modules.pop, name, None)
        importlib.invalidate_caches()
        return importlib.import_module(name)

    def _pin_broker(self, app: Celery) -> None:
        """Keep the app on this broker when the environment moves on to another deployment, or to none."""
        if url := self.env.get("CELERY_BROKER_URL"):
            app.conf.broker_url = app.conf.broker_read_url = app.conf.broker_write_url = url

    def _merge_env(self, changes: Environment | None) -> Environment:
        return {**self.env, **(changes or {})}

    def _build_cli_command(self, args: Sequence[object]) -> list[str]:
        return [str(argument) for argument in (_CELERYFLOW, "-A", self.name, *args)]

    def _start_celery(self, role: str, env: Environment | None, args: Sequence[object], **options) -> CeleryProcess:
        env = self._merge_env(env)
        return self._start(CeleryProcess(self.name, role, env=env, cwd=self.directory, args=args, **options))

    def _start(self, process):
        self.processes.append(process)
        process.start()
        return process


def _unregister_shared_tasks(module: str) -> None:
    """Celery copies each `@app.task` into every later app, where it would displace a task of the same name."""
    for finalizer in list(filter(inspect.isfunction, _on_app_finalizers)):
        task_body = inspect.getclosurevars(finalizer).nonlocals.get("fun")
        if getattr(task_body, "__module__", None) == module:
            _on_app_finalizers.discard(finalizer)
