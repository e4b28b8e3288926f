import dataclasses
import inspect
import re
from enum import Enum

import pytest

import celeryflow
from celeryflow import files, recipes, settings, testing
from celeryflow.engine.diagnostics import plan as planning
from celeryflow.engine.maintenance.events import EVENTS
from celeryflow.engine.operations import backfill
from celeryflow.model.declarations import FlowOptions, NodeDefaults, SplitOptions
from tests.docs.pages import DOCS, ROOT

REFERENCE_TEXT = (DOCS / "reference.md").read_text(encoding="utf-8")
SECTIONS = dict(section.split("\n", 1) for section in REFERENCE_TEXT.split("\n## ")[1:])
# For celeryflow's other packages, not for users.
INTERNAL_MEMBERS = {"called_as", "code", "from_record", "summaries"}


def extract_names(text):
    return set(re.findall(r"`(\w+)[^`]*`", text))


def extract_first_column(title):
    return extract_names(" ".join(re.findall(r"^\| ([^|]*)", SECTIONS[title], re.MULTILINE)))


@pytest.mark.parametrize("package", [celeryflow, files, recipes, testing], ids=lambda package: package.__name__)
def test_every_public_name_is_listed(package):
    assert set(package.__all__) - extract_names(REFERENCE_TEXT) == set()


def test_every_public_member_is_listed_with_its_class():
    rows = dict(re.findall(r"^\| `(\w+)` \|(.*(?:\n\| \|.*)*)", SECTIONS["`celeryflow`"], re.MULTILINE))
    for name in celeryflow.__all__:
        cls = getattr(celeryflow, name)
        if inspect.isclass(cls) and not issubclass(cls, Exception | Enum):
            fields = [field.name for field in dataclasses.fields(cls)] if dataclasses.is_dataclass(cls) else []
            members = {member for member in (*vars(cls), *fields) if not member.startswith("_")}
            assert members - INTERNAL_MEMBERS - extract_names(rows[name]) == set(), name


def test_settings_options_and_events_match_code():
    assert extract_first_column("Settings") == set(inspect.signature(celeryflow.CeleryFlow).parameters)
    assert extract_first_column("Options of a flow") == FlowOptions.__optional_keys__ - NodeDefaults.__optional_keys__
    assert extract_first_column("Options of a node") == SplitOptions.__optional_keys__
    assert extract_first_column("Events") == set(EVENTS)


def test_environment_variables_match_code():
    source = "".join(path.read_text(encoding="utf-8") for path in (ROOT / "celeryflow").rglob("*.py"))
    assert extract_first_column("Environment variables") == set(
        re.findall(r'"(CELERYFLOW_[A-Z_]+|CELERY_APP)"', source)
    )


@pytest.mark.parametrize(
    ("description", "limit"),
    [
        ("Nodes in a flow", settings.MAX_NODES),
        ("Shards of a node", settings.MAX_SHARDS),
        ("`parallelism`", settings.MAX_LANES),
        ("A key", settings.MAX_KEY_LENGTH),
        ("A name", settings.MAX_NAME_LENGTH),
        ("Partitions of a period", settings.MAX_PARTITIONS),
        ("Runs in a need on a flow with partitions", settings.MAX_NEEDED_RUNS),
        ("Periods of a backfill", backfill.MAX_PERIODS),
        ("Periods of a `plan()`", planning.MAX_PLANNED),
    ],
)
def test_limits_match_code(description, limit):
    assert f"| {description} | {limit:,} " in SECTIONS["Limits"]
