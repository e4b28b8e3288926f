"""The reference library's own files, which are kept outside the repository."""

import hashlib
import json
from datetime import date, datetime
from decimal import Decimal
from pathlib import Path

import pytest

from celeryflow import files

SAMPLES = Path(__file__).resolve().parents[3] / "shared" / "file-samples"
CASES = sorted(path.parent for path in SAMPLES.glob("*/expected.json"))
ABSENT = pytest.param(None, marks=pytest.mark.skip(reason="the rdf-file samples are not in ../shared/file-samples"))


@pytest.fixture(params=CASES or [ABSENT], ids=lambda case: case and case.name)
def case(request):
    directory = request.param
    expected = json.loads((directory / "expected.json").read_text(encoding="utf-8"))
    return directory / "data.txt", files.Template.load(directory / "template.json"), expected


def assert_record_equal(record, expected):
    assert (record is None) == (expected is None)
    record = {key: value for key, value in (record or {}).items() if key != "_layout"}
    assert record.keys() == (expected or {}).keys()
    for key, value in record.items():
        if isinstance(value, date):
            assert datetime.fromisoformat(value.isoformat()) == datetime.fromisoformat(expected[key])
        elif isinstance(value, Decimal | float):
            assert Decimal(str(value)) == Decimal(expected[key])
        else:
            assert (value, type(value)) == (expected[key], type(expected[key]))


def test_sample_reads_as_in_reference(case):
    data, template, expected = case
    head, tail, rows, error = None, None, [], None
    try:
        with files.read(data, template, check=False) as reader:
            head, tail = reader.head, reader.tail
            for row in reader:
                rows.append(row)
    except files.FileError as error_info:
        error = error_info

    assert_record_equal(head, expected["head"])
    for row, expected_row in zip(rows, expected["rows"], strict=True):
        assert_record_equal(row, expected_row)
    if "error" in expected:
        assert {key: getattr(error, key) for key in expected["error"]} == expected["error"]
    else:
        assert error is None
        assert_record_equal(tail, expected["tail"])


def test_sample_validates_as_in_reference(case):
    data, template, expected = case
    validation = files.validate(data, template)

    assert validation.valid == expected["valid"]
    assert validation.mismatches == expected.get("mismatches", [])
    if "summary" in expected:
        assert validation.summary == {key: Decimal(value) for key, value in expected["summary"].items()}


def test_sample_is_rewritten_byte_for_byte_as_in_reference(case, tmp_path):
    data, template, expected = case
    copy = tmp_path / "copy.txt"

    def rewrite_file():
        with (
            files.read(data, template, check=False) as reader,
            files.write(copy, template, head=reader.head, tail=reader.tail, check=False) as writer,
        ):
            writer.write_rows(reader)

    if "error" in expected:
        with pytest.raises(files.FileError):
            rewrite_file()
        assert not copy.exists()
    elif "rewrite_sha256" in expected:
        rewrite_file()
        assert hashlib.sha256(copy.read_bytes()).hexdigest() == expected["rewrite_sha256"]
    else:  # the reference loses columns here, so the original rows are expected
        rewrite_file()
        assert copy.read_bytes().splitlines()[1:] == data.read_bytes().splitlines()[1:]
