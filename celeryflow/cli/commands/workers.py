"""The command workers."""

from collections.abc import Mapping

import click

from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.common import DefaultListGroup, by_option, json_option, pass_flows
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import print_line, print_table
from celeryflow.engine.diagnostics.status import WorkerStatus


@click.group("workers", cls=DefaultListGroup)
def workers_group() -> None:
    """List the live workers, or change one until it restarts."""


@workers_group.command("list")
@json_option
@pass_flows
def list_workers(flows: CeleryFlow, as_json: bool) -> None:
    """List each worker's slots, site, resources, load and queues."""
    workers = flows.workers()
    if as_json:
        print_json(workers)
    elif not workers:
        print_line("No worker is alive. Start one: `celery worker`.")
    else:
        _print_workers(workers)


def _print_workers(workers: list[WorkerStatus]) -> None:
    print_table(
        ["Worker", "Site", ">Busy", ">CPU", ">Memory", "Resources placed", "Queues"],
        (
            [
                *(each.name, each.site, f"{each.busy}/{each.slots}", f"{each.load:.0%}", f"{each.memory:.0%}"),
                *(_format_resources(each.used, each.resources), ", ".join(each.queues)),
            ]
            for each in workers
        ),
    )


def _format_resources(used: Mapping[str, float], total: Mapping[str, float]) -> str:
    def format_usage(name: str) -> str:
        scale, unit = (2**30, "GB") if name == "memory" else (1, "")
        return f"{name}={round(used.get(name, 0) / scale, 1):g}/{round(total[name] / scale, 1):g}{unit}"

    return " ".join(map(format_usage, sorted(total)))


def _print_changed_worker(status: WorkerStatus, as_json: bool) -> None:
    if as_json:
        print_json(status)
    else:
        _print_workers([status])


@workers_group.command("grow")
@click.argument("worker")
@click.argument("slots", type=int, default=1)
@by_option
@json_option
@pass_flows
def grow_worker(flows: CeleryFlow, worker: str, slots: int, by: str | None, as_json: bool) -> None:
    """Add slots to a worker."""
    _print_changed_worker(flows.grow_worker(worker, slots, by=by), as_json)


@workers_group.command("shrink")
@click.argument("worker")
@click.argument("slots", type=int, default=1)
@by_option
@json_option
@pass_flows
def shrink_worker(flows: CeleryFlow, worker: str, slots: int, by: str | None, as_json: bool) -> None:
    """Remove idle slots from a worker."""
    _print_changed_worker(flows.shrink_worker(worker, slots, by=by), as_json)


@workers_group.command("attach")
@click.argument("worker")
@click.argument("queue")
@by_option
@json_option
@pass_flows
def attach_worker(flows: CeleryFlow, worker: str, queue: str, by: str | None, as_json: bool) -> None:
    """Make a worker consume another queue."""
    _print_changed_worker(flows.attach_worker(worker, queue, by=by), as_json)


@workers_group.command("detach")
@click.argument("worker")
@click.argument("queue")
@by_option
@json_option
@pass_flows
def detach_worker(flows: CeleryFlow, worker: str, queue: str, by: str | None, as_json: bool) -> None:
    """Make a worker stop consuming a queue."""
    _print_changed_worker(flows.detach_worker(worker, queue, by=by), as_json)
