"""The commands notify, pause, resume and set-params."""

from collections.abc import Mapping

import click

from celeryflow.api.flow import Flow
from celeryflow.api.flows import CeleryFlow
from celeryflow.cli.arguments import RunSelector, get_flow, pass_selector
from celeryflow.cli.common import by_option, json_option, pass_flows
from celeryflow.cli.formatting import format_names, format_state
from celeryflow.cli.json_output import format_json, print_json
from celeryflow.cli.output import Unmasked, make_text, print_line, print_warning
from celeryflow.cli.params import params_options, parse_params, parse_value
from celeryflow.cli.run_report import warn_if_no_worker
from celeryflow.domain.causes import format_command
from celeryflow.domain.config import ALL_FLOWS
from celeryflow.engine.runs.params import decode_default_params

_all_flows_option = click.option("--all", "all_flows", is_flag=True, help="Every flow on this database.")


@click.command("notify")
@by_option
@json_option
@pass_selector("KEY NAME [PAYLOAD]")
def notify_run(selector: RunSelector, name: str, payload: str | None, by: str | None, as_json: bool) -> None:
    """Send a run the notification NAME. PAYLOAD is JSON or a string.

    The run need not be waiting, or even exist yet. A later notification of the same name replaces this one.
    """
    flow, key = selector.flow, selector.key
    flow.notify(key, name, None if payload is None else parse_value(payload, "PAYLOAD"), by=by)
    run = flow.get(key)
    if as_json:
        print_json({"flow": flow.name, "key": Unmasked(key), "name": name, "run_exists": run is not None})
        return
    print_line(make_text(f"Sent {name!r} to "), make_text(Unmasked(f"{flow.name}/{key}"), "bold"))
    if run is None:
        print_line("That run does not exist yet. The notification is stored for it.")
    elif run.state.ended:
        print_line("That run has ended already: ", format_state(run.state))
    else:
        for cause in run.why():
            if cause.kind == "notification" and (cause.flow, cause.key) == (flow.name, key) and cause.subject != name:
                print_warning(make_text(f"The run waits for another notification. {cause.message}"))
        warn_if_no_worker(selector.flows, run)


@click.command("pause")
@click.argument("flow", required=False)
@_all_flows_option
@by_option
@json_option
@pass_flows
def pause_flow(flows: CeleryFlow, flow: str | None, all_flows: bool, by: str | None, as_json: bool) -> None:
    """Prevent nodes from starting. Runs are still created, and running nodes finish."""
    target = _get_pause_target(flows, flow, all_flows)
    was_paused = (flow or ALL_FLOWS) in flows.runtime.engine.get_config().paused
    target.pause(by=by)
    if as_json:
        print_json({"flow": flow, "paused": True, "changed": not was_paused})
    else:
        status = f"{flow or 'Every flow'} was paused already" if was_paused else f"Paused {flow or 'every flow'}"
        print_line(f"{status}. Undo it with {format_command('resume', flow or '--all')}.")


@click.command("resume")
@click.argument("flow", required=False)
@_all_flows_option
@by_option
@json_option
@pass_flows
def resume_flow(flows: CeleryFlow, flow: str | None, all_flows: bool, by: str | None, as_json: bool) -> None:
    """Undo the pause of a flow, or with --all that of `pause --all`."""
    target, engine = _get_pause_target(flows, flow, all_flows), flows.runtime.engine
    was_paused = (flow or ALL_FLOWS) in engine.get_config().paused
    target.resume(by=by)
    paused = engine.get_config().paused
    if as_json:
        print_json({"flow": flow, "paused": ALL_FLOWS in paused, "changed": was_paused})
    elif ALL_FLOWS in paused:
        print_warning(f"{flow} stays paused, since every flow is. Undo that with {format_command('resume', '--all')}.")
    else:
        unchanged = f"{flow} was not paused." if flow else "There was no pause of all flows."
        print_line(f"Resumed {flow or 'every flow'}." if was_paused else unchanged)
        if all_flows and paused:
            print_line(f"These were paused individually, and stay paused: {format_names(sorted(paused))}")


def _get_pause_target(flows: CeleryFlow, flow: str | None, all_flows: bool) -> CeleryFlow | Flow:
    if bool(flow) == all_flows:
        raise click.UsageError("Name a flow, or give --all.")
    return get_flow(flows, flow) if flow else flows


@click.command("set-params")
@click.argument("flow")
@params_options
@click.option("--clear", is_flag=True, help="Remove the params that were set before.")
@by_option
@json_option
@pass_flows
def set_params(
    flows: CeleryFlow,
    flow: str,
    params_json: str | None,
    param_pairs: Mapping[str, str],
    clear: bool,
    by: str | None,
    as_json: bool,
) -> None:
    """Set params for future runs, and print all that are set. Params given at a run's start override them."""
    target, engine = get_flow(flows, flow), flows.runtime.engine
    new_params = parse_params(target, params_json, param_pairs)
    if new_params is not None or clear:
        kept_params = {} if clear else decode_default_params(target.code, engine.get_config().params.get(flow))
        target.set_params(kept_params | (new_params or {}), by=by)
    params = target.code.params_codec.decode_masked(engine.get_config().params.get(flow, "{}"))
    if as_json:
        print_json({"flow": flow, "params": params})
    else:
        print_line(f"Future runs of {flow} get ", make_text(format_json(params) if params else "no params."))
