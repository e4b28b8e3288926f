"""Under default settings an import reads one whole version of a file, or none of it."""

import os
import re
from decimal import Decimal
from pathlib import Path

import pytest

from celeryflow import CeleryFlow, DefinitionError, files, recipes
from celeryflow.files import Layout, Template, paging, storage
from celeryflow.recipes import InFile
from celeryflow.testing import simulate

BODY = ["name||[9]", "amount||BigDecimal|[6,2]"]
COUNT, TOTAL, END = "totalCount||Long|[3]", "total||BigDecimal|[8,2]", "end||[3]|default:END"
SUMS = {"sums": ["total|amount"]}
TEMPLATES = {
    "SP, marker": Template("SP", body=BODY, tail=[END]),
    "SP, marker and sum": Template("SP", body=BODY, tail=[END, TOTAL], **SUMS),
    "SP, marker and note": Template("SP", body=BODY, tail=[END, "note||default:thanks"]),
    "SP, count in head": Template("SP", head=[COUNT], body=BODY),
    "SP, count in tail": Template("SP", body=BODY, tail=[COUNT]),
    "SP, tail like a row": Template("SP", body=BODY, tail=["label", COUNT]),
    "SP, layouts": Template("SP", layouts=[Layout("one", BODY, "name=1"), Layout("other", BODY)], tail=[END, COUNT]),
    "SP, no final line break": Template(
        "SP", head=[COUNT], body=BODY, tail=[END, TOTAL], final_line_break=False, **SUMS
    ),
    "DE": Template("DE", head=[COUNT, TOTAL], body=BODY, **SUMS),
    "DE in UTF-16": Template("DE", head=[COUNT], body=BODY, tail=[END], encoding="UTF-16"),
    "CM": Template("CM", head=[TOTAL], body=BODY, tail=[COUNT], **SUMS),
    "CSV, tail": Template("CSV", body=BODY, tail=[END, TOTAL], **SUMS),
    "CSV, count in head": Template("CSV", head=[COUNT], body=BODY[::-1]),
    "FUND": Template("FUND", head=["marker||[8]"], body=BODY, tail=["end||[8]"], encoding="GBK"),
    "FUND, no tail": Template("FUND", head=["marker||[8]"], body=BODY, final_line_break=False),
    "FUND_INDEX": Template("FUND_INDEX", head=["marker||[8]"], body=BODY, tail=["end||[8]"]),
    "FIXED": Template("FIXED", body=BODY, tail=["end||[1]|default:T", COUNT]),
    "FIXED, count alone": Template("FIXED", body=BODY, tail=[COUNT]),
    "FIXED, blocked": Template(
        "FIXED", body=BODY, tail=["end||[4]|default:9", COUNT, TOTAL], blocking_factor=4, line_break="", **SUMS
    ),
}
each_template = pytest.mark.parametrize("template", TEMPLATES.values(), ids=TEMPLATES)


def create_misleading_rows(template):
    """Rows whose prefixes resemble counts and tails."""
    names = ["001", "1", "ENDICOTT", "3名", "a\nb" if template.protocol == "CSV" else "4"]
    return [
        {"name": name, "amount": Decimal(number * 10).quantize(Decimal("0.01"))} for number, name in enumerate(names, 1)
    ]


def drop_layout(rows):
    return [{"name": row["name"], "amount": row["amount"]} for row in rows]


def overwrite_keeping_time(path, content):
    status = path.stat()
    path.write_bytes(content)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))


@each_template
def test_import_waits_at_every_truncation_until_file_is_whole(template, flow, simulation, write_file):
    rows = create_misleading_rows(template)
    content = write_file(template, rows, "whole.txt").read_bytes()
    with files.read("whole.txt", template) as reader:
        expected = [reader.head, rows, reader.tail]

    @recipes.import_file(flow, InFile("day.txt", template))
    def load(file):
        return [file.head, drop_layout(file), file.tail]

    with simulation as sim:
        run = flow.start()
        for size in range(len(content) + 1):
            Path("day.txt").write_bytes(content[:size])
            sim.advance("30s")
            if run.state != "waiting":
                break
        assert run.result() == expected
    # Only a line break, the filler after the tail, or a confirmed total's trailing zeros may have been missing.
    missing = content.decode(template.encoding)[len(content[:size].decode(template.encoding, "ignore")) :]
    assert re.fullmatch(r"9*|(\.00)?\r?\n?", missing)


@each_template
def test_replacement_between_any_two_shards_never_mixes_versions(template, write_file, monkeypatch):
    monkeypatch.setattr(paging, "MIN_PAGE_SIZE", 16)
    rows, path = create_misleading_rows(template), Path("day.txt")
    old_content = write_file(template, rows).read_bytes()
    new_content = write_file(template, rows[::-1]).read_bytes()
    assert len(old_content) == len(new_content)
    flows, imported = CeleryFlow(), []
    flow = flows.flow("books")

    @recipes.import_chunks(flow, InFile(path, template), size=1, parallelism=1, max_retries=1)
    def load(chunk, ctx):
        imported.extend(drop_layout(chunk))
        if ctx.shard == ctx.params["last_shard"]:
            overwrite_keeping_time(path, new_content)

    with simulate(flows):
        for last_shard in range(len(rows) - 1):
            path.write_bytes(old_content)
            imported.clear()
            run = flow.start(params={"last_shard": last_shard}).wait()
            assert "was replaced" in run.error
            assert imported == rows[: len(imported)]


def test_replacement_with_same_size_and_time_is_detected_on_any_store(store_url, flow, simulation, monkeypatch):
    monkeypatch.setattr(storage.Entry, "create", lambda size, *_: storage.Entry(size, 1.0, f"{size}:1.0"))
    url, imported = f"{store_url}/day.txt", []

    @recipes.import_chunks(flow, InFile(url, Template("SP", body=["id||Long"], tail=[END])), size=3, parallelism=1)
    def load(chunk):
        imported.extend(row["id"] for row in chunk)
        storage.write_bytes(url, b"3\n4\n1\n2\nEND\n")

    storage.write_bytes(url, b"1\n2\n3\n4\nEND\n")
    with simulation:
        assert "was replaced" in flow.start().wait().error
    assert imported == [1, 2]


@pytest.mark.parametrize(
    "template",
    [
        Template("SP", body=BODY, tail=["label", TOTAL], **SUMS),
        Template("SP", body=BODY, tail=["note"], lenient=True),
        Template("CSV", body=BODY, tail=["label", TOTAL, "note"]),
        Template("FIXED", body=BODY, tail=["label||[1]", TOTAL]),
        Template("FUND", body=BODY, tail=[TOTAL]),
        Template("SP", head=[COUNT], body=BODY, final_line_break=False),
        Template("SP", body=BODY, tail=[COUNT], final_line_break=False),
        Template("SP", body=BODY, tail=[END, "note"], final_line_break=False),
    ],
)
def test_template_that_cannot_detect_truncation_requires_marker_file(template):
    with pytest.raises(DefinitionError, match="give marker="):
        InFile("day.txt", template)
    assert InFile("day.txt", template, marker=".ok").marker == ".ok"


@pytest.mark.parametrize(
    ("name", "content", "expected_error"),
    [
        ("DE", "totalCount:1|total:9\nname|amount\na|1\n", "total = 9, but the rows give 1"),
        ("DE", "totalCount:1|total:1\nname|amount\na|x\n", "line 3, column 'amount'"),
        ("DE", "totalCount:1|total:1\nname|sum\na|1\n", "Expected exactly the label 'amount'"),
        ("DE", "totalCount:1|total:1\nname|amount\na|1\nb|0\n", "totalCount = 1, but the rows give 2"),
        ("SP, marker and sum", "a|1\nEND|9", "total = 9, but the rows give 1"),
        ("SP, marker and sum", "a|1\nEND|x\n", "line 2, column 'total'"),
        ("SP, count in tail", "a|1\n5\n", "totalCount = 5"),
        ("SP, no final line break", "1\na|1\nFIN|1\n", "must start with 'END'"),
        ("CSV, tail", "payee,sum\na,1\nEND,1\n", "Found no header"),
        ("FIXED", "a        000100\nT002", "totalCount = 2"),
    ],
)
def test_complete_invalid_file_fails_with_cause(name, content, expected_error, flow, simulation):
    recipes.import_file(flow, InFile("day.txt", TEMPLATES[name]), name="load")(lambda file: pytest.fail("called"))
    Path("day.txt").write_text(content)
    with simulation:
        assert expected_error in flow.start().wait().error


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("SP, marker and sum", "a|1.50\nEND|1.50"),
        ("SP, marker", "a|1\nEND\r\n\r\n\x1a"),
        ("SP, count in head", "1\na|1\n|\n\x1a"),
        ("FUND, no tail", "OFDCFDAT\n002\nname\namount\n00000000"),
    ],
)
def test_whole_file_is_complete_despite_unusual_end(name, content):
    Path("day.txt").write_text(content)
    assert files.is_complete("day.txt", TEMPLATES[name])


def test_why_describes_missing_content_and_timeout_is_not_restarted(flow, simulation):
    recipes.import_file(flow, InFile("day.txt", TEMPLATES["SP, count in head"], timeout="2m"), name="load")(
        lambda file: 1
    )
    with simulation as sim:
        run = flow.start()
        for content, expected_reason in [
            ("", "is empty"),
            ("3\na|1\n", "1 of the 3 rows"),
            ("3\na|1\n|\nb|2\n", "2 of the 3 rows that its head declares, besides 1"),
            ("3\na|1\nb|2\nc|1", "no line break"),
        ]:
            Path("day.txt").write_text(content)
            sim.advance("29s")
            flow.notify(run.key, "poll")
            sim.drain()
            assert expected_reason in str(run.why())
        sim.advance("5s")
        assert "WaitTimeout" in run.error
        assert "no line break" in run.error


def test_file_replaced_during_validation_is_awaited_again(flow, simulation, monkeypatch):
    validate_reader = recipes.inputs.validate_reader

    def validate_then_replace(reader):
        validate_reader(reader)
        monkeypatch.setattr(recipes.inputs, "validate_reader", validate_reader)
        Path("day.txt").write_text("a|1\nb|2\nEND\n")

    monkeypatch.setattr(recipes.inputs, "validate_reader", validate_then_replace)
    recipes.import_file(flow, InFile("day.txt", TEMPLATES["SP, marker"]), name="load")(lambda file: len(list(file)))
    Path("day.txt").write_text("a|1\nEND\n")
    with simulation as sim:
        run = flow.start()
        sim.advance("30s")
        assert run.result() == 2
