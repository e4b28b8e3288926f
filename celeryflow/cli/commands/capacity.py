"""The commands limit, queue and site."""

from datetime import datetime

import click

from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.common import DefaultListGroup, by_option, json_option, pass_flows
from celeryflow.cli.formatting import format_elapsed
from celeryflow.cli.json_output import print_json
from celeryflow.cli.output import make_text, print_line, print_table, print_warning
from celeryflow.engine.diagnostics.status import LimitStatus, QueueStatus, SiteStatus, SlotUser

_SITE_STYLES = {"up": "green", "down": "red", "drained": "yellow", "failed_over": "yellow"}


def _format_age(since: datetime | None, flows: CeleryFlow) -> str:
    return format_elapsed(since, flows.runtime.engine.get_datetime())


@click.group("limit", cls=DefaultListGroup)
def limit_group() -> None:
    """Cluster-wide limits on how many nodes and shards run at once."""


@limit_group.command("list")
@json_option
@pass_flows
def list_limits(flows: CeleryFlow, as_json: bool) -> None:
    """List each limit, with its holders and its first waiters."""
    limits = flows.limits()
    if as_json:
        print_json(limits)
    elif not limits:
        print_line("There are no limits. Set one with `celeryflow limit set NAME SIZE`.")
    else:
        print_table(["Limit", ">Size", ">Held", ">Waiting"], map(_format_limit_row, limits))
        if users := [
            _format_slot_row(flows, each.name, user) for each in limits for user in (*each.holders, *each.waiters)
        ]:
            print_line()
            print_table(["Limit", "State", "Run", "Node", ">For", "Worker"], users)
        for status in limits:
            if omitted_count := status.waiting - len(status.waiters):
                print_line(make_text(f"… and {omitted_count:,} more waiting for {status.name}.", "dim"))


def _format_limit_row(status: LimitStatus) -> list[object]:
    size = make_text("never set", "red") if status.size is None else f"{status.size:,}"
    return [status.name, size, f"{len(status.holders):,}", f"{status.waiting:,}"]


def _format_slot_row(flows: CeleryFlow, name: str, user: SlotUser) -> list[object]:
    return [name, user.state, f"{user.flow}/{user.key}", user.node, _format_age(user.since, flows), user.worker]


@limit_group.command("set")
@click.argument("name")
@click.argument("size", type=int)
@by_option
@json_option
@pass_flows
def set_limit(flows: CeleryFlow, name: str, size: int, by: str | None, as_json: bool) -> None:
    """Create or change a limit. Lowering it stops no running node; 0 prevents all starts."""
    flows.set_limit(name, size, by=by)
    status = next(each for each in flows.limits() if each.name == name)
    if as_json:
        print_json(status)
    else:
        print_line(f"The limit {name} is {size:,}: {len(status.holders):,} held, {status.waiting:,} waiting.")


@click.group("queue", cls=DefaultListGroup)
def queue_group() -> None:
    """Queues, and caps on what is in flight on them."""


@queue_group.command("list")
@json_option
@pass_flows
def list_queues(flows: CeleryFlow, as_json: bool) -> None:
    """List each queue's work and workers. Parked work waits in the database."""
    queues = flows.queues()
    if as_json:
        print_json(queues)
        return
    headers = ["Queue", ">Queued", ">Oldest", ">Running", ">Parked", ">Cap", ">Slots", "Workers"]
    print_table(headers, (_format_queue_row(flows, status) for status in queues))


def _format_queue_row(flows: CeleryFlow, status: QueueStatus) -> list[object]:
    counts = f"{status.depth:,}", _format_age(status.oldest, flows), f"{status.running:,}", f"{status.parked:,}"
    workers = ", ".join(status.workers) or make_text("none", "red" if status.depth or status.parked else "dim")
    return [status.name, *counts, status.cap, status.slots, workers]


@queue_group.command("cap")
@click.argument("name")
@click.argument("size")
@by_option
@json_option
@pass_flows
def set_queue_cap(flows: CeleryFlow, name: str, size: str, by: str | None, as_json: bool) -> None:
    """Allow at most SIZE queued or running steps on a queue. `none` removes the cap."""
    try:
        cap = None if size.lower() == "none" else int(size)
    except ValueError:
        raise click.BadParameter(f"{size!r} is neither a whole number nor `none`.", param_hint="SIZE") from None
    is_known = name in {each.name.partition("@")[0] for each in flows.queues()}
    flows.set_queue_cap(name, cap, by=by)
    if not is_known:
        print_warning(f"No node or worker uses the queue {name}.")
    if as_json:
        print_json({"name": name, "cap": cap})
    else:
        print_line(f"The queue {name} has no cap." if cap is None else f"The queue {name} is capped at {cap:,}.")


@click.group("site", cls=DefaultListGroup)
def site_group() -> None:
    """Sites, such as data centres, and the routing of work between them."""


@site_group.command("list")
@json_option
@pass_flows
def list_sites(flows: CeleryFlow, as_json: bool) -> None:
    """List each site's state, workers and work."""
    sites = flows.sites()
    if as_json:
        print_json(sites)
    elif not sites:
        print_line("There are no sites. A worker declares one with CELERYFLOW_SITE.")
    else:
        headers = ["Site", "State", "Served by", "Fallback", ">Queued", ">Running", ">Parked", ">Slots", "Workers"]
        print_table(headers, map(_format_site_row, sites))


def _format_site_row(status: SiteStatus) -> list[object]:
    state = make_text(status.state.replace("_", " "), _SITE_STYLES[status.state])
    substitute = None if status.served_by == status.name else status.served_by
    counts = (f"{count:,}" for count in (status.depth, status.running, status.parked, status.slots))
    return [status.name, state, substitute, status.fallback, *counts, ", ".join(status.workers)]


@site_group.command("drain")
@click.argument("name")
@click.option("--to", required=True, metavar="SITE", help="The site that takes the work.")
@by_option
@json_option
@pass_flows
def drain_site(flows: CeleryFlow, name: str, to: str, by: str | None, as_json: bool) -> None:
    """Send a site's waiting, queued and future work to another. Running nodes finish."""
    flows.drain_site(name, to, by=by)
    _report_site(flows, name, as_json, f"Drained {name} to {to}. Undo it with `celeryflow site restore {name}`.")


@site_group.command("restore")
@click.argument("name")
@by_option
@json_option
@pass_flows
def restore_site(flows: CeleryFlow, name: str, by: str | None, as_json: bool) -> None:
    """Route a drained site's work to it again."""
    flows.restore_site(name, by=by)
    _report_site(flows, name, as_json, f"Restored {name}.")


def _report_site(flows: CeleryFlow, name: str, as_json: bool, message: str) -> None:
    sites = {each.name: each for each in flows.sites()}
    status = sites.get(name) or SiteStatus(name, "down", name, None, [], 0, 0, 0, 0)
    if not sites.get(status.served_by, status).workers:
        print_warning(f"The site {status.served_by} has no workers, so this work waits until it has.")
    if as_json:
        print_json(status)
    else:
        print_line(message)
