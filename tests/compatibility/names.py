"""Lists the public names, by category, as one string for each fact that a program can depend on."""

import dataclasses
import inspect
import json
import re
from enum import Enum
from importlib.metadata import entry_points

import click
from click.testing import CliRunner
from prometheus_client.parser import text_string_to_metric_families

import celeryflow
from celeryflow import files, recipes, testing
from tests.compatibility.http_client import start_flower
from tests.compatibility.storage import WORKER_ENVIRONMENT, read_json
from tests.harness import wait_until
from tests.harness.programs import ROOT

REFERENCE_TABLES = "Settings", "Environment variables", "Options of a flow", "Options of a node", "Events"
PROTOCOL_METHODS = {"__call__", "__contains__", "__enter__", "__getitem__", "__iter__", "__len__"}
# Undocumented members whose names the docs use for something else.
INTERNAL_MEMBERS = (
    "celeryflow.Flow.code",
    "celeryflow.Flow.summaries",
    "celeryflow.HistoryEntry.of",
    "celeryflow.testing.Simulation.end",
)

PAGES = "/flows", "/flows/plain", "/flows/plain/run?key=1", "/flows/-/dependencies", "/flows/-/capacity"
GET_REQUESTS = [
    ("", {}),
    ("/-/dependencies", {}),
    ("/-/capacity", {}),
    ("/-/doctor", {}),
    ("/scheduled", {"first": "2024-01-05", "last": "2024-01-09", "limit": 2, "row": 0}),
    ("/holdings", {"state": "succeeded", "partition": "fund=A"}),
    ("/consumer/run", {"key": "20240101"}),
    ("/typed/run", {"key": "1"}),
    ("/failed_shard/node", {"key": "1", "node": "items"}),
    ("/plain/node", {"key": "1", "node": "last"}),
    ("/plain/logs", {"key": "1", "node": "first"}),
]
POST_REQUESTS = [
    ("/plain/start", {"key": "new", "params": {"amount": 1}}),
    ("/holdings/start", {"at": "2024-01-05", "partition": {"fund": "A"}}),
    ("/consumer/start", {"at": "2024-01-05", "needs": {"source": ["20240103"]}}),
    ("/approval/notify", {"key": "waiting", "name": "approved", "payload": 1}),
    ("/source/backfill", {"first": "2023-01-01", "last": "2023-01-02", "upstream": True, "dry_run": True}),
    ("/plain/pause", {}),
    ("/plain/resume", {}),
    ("/failing/retry", {"key": "1", "dry_run": True}),
    ("/source/rerun", {"key": "20240102", "node": "work", "cascade": True, "dry_run": True}),
    ("/plain/cancel", {"key": "new"}),
    ("/consumer/accept", {"key": "20240101", "cascade": True}),
    ("/failing/mark", {"key": "1", "node": "work", "state": "succeeded", "result": 1}),
    ("/-/pause", {}),
    ("/-/resume", {}),
    ("/-/limit", {"name": "ledger", "size": 2}),
    ("/-/cap", {"queue": "capped", "size": None}),
    ("/-/drain", {"site": "west", "to": "east"}),
    ("/-/restore", {"site": "west"}),
]
JSON_COMMANDS = [
    "list",
    "runs consumer",
    "plan consumer --from 2024-01-01",
    "show failed_shard 1",
    "why approval waiting",
    "history failing 1 --tracebacks",
    "logs plain 1",
    "graph branching 1",
    "limit list",
    "queue list",
    "site list",
    "doctor",
    "start plain 1",
    "retry failing 1 --dry-run",
    "rerun source 20240102 --dry-run",
    "backfill source 2023-01-01 --dry-run",
]


def load_command_group():
    return entry_points(group="celery.commands")["flow"].load()


def list_static_names():
    return {
        "python": {fact for module in (celeryflow, files, recipes, testing) for fact in list_module(module)},
        "commands": set(list_command(load_command_group(), "celeryflow")),
        "settings": set(list_settings()),
    }


def list_module(module):
    for name in module.__all__:
        value, path = getattr(module, name), f"{module.__name__}.{name}"
        yield path
        if inspect.ismodule(value):
            yield from list_module(value)
        elif inspect.isclass(value):
            yield from list_class(value, path)
        elif inspect.isfunction(value):
            yield from list_signature(value, path)


def list_class(cls, path):
    if issubclass(cls, BaseException):
        yield from (f"{path} is a {base.__name__}" for base in cls.__mro__[1:])
        return
    if issubclass(cls, Enum):
        yield from (f"{path}.{member.name} == {member.value!r}" for member in cls)
    own_classes = [base for base in cls.__mro__ if base.__module__.startswith("celeryflow")]
    members = {name for base in own_classes for name in (*vars(base), *getattr(base, "__static_attributes__", ()))}
    if dataclasses.is_dataclass(cls):
        members |= {field.name for field in dataclasses.fields(cls)}
    yield from (
        f"{path} supports {name}" for name in PROTOCOL_METHODS if any(name in vars(base) for base in cls.__mro__)
    )
    for name in members:
        if not name.startswith("_"):
            yield f"{path}.{name}"
            if inspect.isfunction(method := getattr(cls, name, None)):
                yield from list_signature(method, f"{path}.{name}")
    if inspect.isfunction(cls.__init__):
        yield from list_signature(cls.__init__, f"{path}.__init__")


def list_signature(function, path):
    """Facts that stay true when an optional parameter is appended, and become false when a call would break."""
    signature = inspect.signature(function, annotation_format=inspect.Format.STRING)
    parameters = [parameter for parameter in signature.parameters.values() if parameter.name != "self"]
    positional = [parameter for parameter in parameters if parameter.kind <= parameter.POSITIONAL_OR_KEYWORD]
    named = [item for item in parameters if item.kind in (item.POSITIONAL_OR_KEYWORD, item.KEYWORD_ONLY)]
    required_count = len({parameter.name for parameter in positional + named if parameter.default is parameter.empty})
    yield from (f"{path}() takes {count} arguments" for count in range(required_count, len(positional) + 1))
    for parameter in named:
        yield f"{path}({parameter.name})"
        if parameter in positional:
            yield f"{path}({parameter.name}) has index {positional.index(parameter)}"
        if isinstance(parameter.default, str | int | float | None):
            yield f"{path}({parameter.name}) defaults to {parameter.default!r}"


def list_command(command, path):
    yield path
    for parameter in command.params:
        if isinstance(parameter, click.Option) and not parameter.hidden:
            suffix = "" if parameter.is_flag else " VALUE"
            yield from (f"{path} {option}{suffix}" for option in (*parameter.opts, *parameter.secondary_opts))
        if isinstance(parameter.type, click.Choice):
            label = parameter.opts[-1] if isinstance(parameter, click.Option) else "ARGUMENT"
            yield from (f"{path} {label}={choice}" for choice in parameter.type.choices)
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from list_command(command.get_command(context, name), f"{path} {name}")


def list_settings():
    """Read from the reference, which tests/docs compares with the code."""
    text = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    sections = dict(section.split("\n", 1) for section in text.split("\n## ")[1:])
    for title in REFERENCE_TABLES:
        first_column = " ".join(re.findall(r"(?m)^\| ([^|]*)", sections[title]))
        yield from (f"{title}: {name}" for name in re.findall(r"`(\w+)`", first_column))


def list_fields(data, path):
    yield path
    if isinstance(data, dict):
        for name, value in data.items():
            yield from list_fields(value, f"{path}.{name}")
    elif isinstance(data, list):
        for item in data:
            yield from list_fields(item, path)


def list_served_names(deployment):
    """Call every route and the --json commands on the saved database. No worker runs until the last requests."""
    api, routes, output_fields, metrics = start_flower(deployment), set(), set(), set()

    def post(path, body):
        routes.update(list_fields(api.post(path, **body), f"POST /api/flows{path} -> "))

    for page in PAGES:
        api.request("GET", page)
    for family in text_string_to_metric_families(api.request("GET", "/metrics").text):
        if family.name.startswith("celeryflow_"):
            metrics |= {
                family.name,
                *(f"{family.name}{{{label}}}" for sample in family.samples for label in sample.labels),
            }
    for path, query in GET_REQUESTS:
        routes.update(list_fields(api.get(path, **query), f"GET /api/flows{path} -> "))
    for command in JSON_COMMANDS:
        result = CliRunner().invoke(load_command_group(), ["-A", deployment.name, *command.split(), "--json"])
        assert result.stdout, f"{command}: {result.exception!r} {result.stderr}"
        output_fields.update(list_fields(json.loads(result.stdout), f"{command} -> "))
    for path, body in POST_REQUESTS:
        post(path, body)
    post("/-/cancel-backfill", {"id": read_json("postgresql-backfills")["cancelled"]})

    deployment.start_worker(concurrency=1, queues="idle", env=WORKER_ENVIRONMENT, args=["--hostname=new@host"])
    wait_until(deployment.flows.workers)
    routes.update(list_fields(api.get("/-/capacity")["workers"], "GET /api/flows/-/capacity -> .workers"))
    queues = deployment.app.control.inspect(["new@host"], timeout=30, limit=1).active_queues()["new@host"]
    for action, body in {"grow": {"slots": 1}, "shrink": {"slots": 1}, "attach": {"queue": "other"}}.items():
        post(f"/-/{action}", {"worker": "new@host", **body})
    post("/-/detach", {"worker": "new@host", "queue": "other"})
    return {
        "routes": routes,
        "command output": output_fields,
        "metrics": metrics,
        "tasks": {name for name in deployment.app.tasks if name.startswith(("celeryflow.", "plain.", "sharded."))},
        "queues": {queue["name"] for queue in queues},
    }


def select_documented(names):
    """Drop the members, parameters and JSON fields that no code span or code block of the user docs names."""
    pages = [page for page in (ROOT / "docs").glob("*.md") if page.name != "architecture.md"]
    text = "\n".join(page.read_text(encoding="utf-8") for page in pages)
    code = " ".join(re.findall(r"(?s)```.*?```|`[^`]+`", text))
    words = set(re.findall(r"\w+", code))

    def is_documented_member(fact):
        subject = fact.partition(" ")[0]
        class_name = re.search(r"(\w+)\.__init__", subject)
        if fact.startswith(INTERNAL_MEMBERS) or (class_name and not re.search(rf"\b{class_name[1]}\(", code)):
            return False
        return "==" in fact or set(re.findall(r"\w+", subject)) - {"__init__"} <= words

    def is_documented_field(fact):
        return set(re.findall(r"\w+", fact.partition(" -> ")[2])) <= words

    predicates = {"python": is_documented_member, "routes": is_documented_field, "command output": is_documented_field}
    return {category: sorted(filter(predicates.get(category), facts)) for category, facts in names.items()}
