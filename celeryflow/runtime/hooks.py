"""Registering tasks, signal handlers and the bootstep on a Celery app. Its settings may not be loaded yet."""

from typing import Any

from celery import Celery, bootsteps, signals
from celery.canvas import Signature

from celeryflow.runtime import broker, django
from celeryflow.runtime.host import TaskHost
from celeryflow.runtime.tasks import TICK_TASK, register_maintenance_tasks
lazy from celeryflow.runtime import pool_process
lazy from celeryflow.runtime.supervisor import WorkerSupervisor


def attach_to_app(app: Celery, host: TaskHost, tick_seconds: float) -> None:
    register_maintenance_tasks(app, host)
    app.steps["worker"].add(_make_bootstep(host))

    def schedule_tick(**_: object) -> None:
        app.add_periodic_task(tick_seconds, Signature(TICK_TASK, app=app), name=TICK_TASK)

    def restore_tick(**_: object) -> None:
        if TICK_TASK not in app.conf.beat_schedule:  # assigning beat_schedule wipes earlier entries
            schedule_tick()

    schedule_tick()
    app.on_after_finalize.connect(restore_tick, weak=False)
    signals.worker_process_init.connect(_initialize_pool_process)
    signals.import_modules.connect(broker.set_default_timeouts, sender=app, weak=False)
    signals.import_modules.connect(django.import_flows, sender=app, weak=False)
    signals.import_modules.connect(restore_tick, sender=app, weak=False)


def _initialize_pool_process(**_: object) -> None:
    pool_process.initialize_process()


def _make_bootstep(host: TaskHost) -> type:
    class CeleryFlowStep(bootsteps.StartStopStep):  # type: ignore[misc]
        requires = ("celery.worker.components:Pool",)

        def __init__(self, worker: Any, **options: Any) -> None:
            super().__init__(worker, **options)
            host.check_tasks()
            self._supervisor = WorkerSupervisor(host, worker)
            signals.worker_shutdown.connect(self._on_shutdown, sender=worker)

        def start(self, worker: Any) -> None:
            self._supervisor.start()

        def close(self, worker: Any) -> None:
            self._supervisor.begin_shutdown()

        def stop(self, worker: Any) -> None:
            self._supervisor.begin_shutdown()

        def terminate(self, worker: Any) -> None:
            self._supervisor.stop()

        def _on_shutdown(self, **_: object) -> None:
            self._supervisor.stop()

    return CeleryFlowStep
