import pickle
import subprocess
import sys
from datetime import date
from decimal import Decimal

import pyarrow as pa
import pytest

from celeryflow import files
from celeryflow.errors import CeleryFlowError

CLEAN = "Count:2|Total:3.50\r\nId|Name|Amount\r\n1|甲|1.50\r\n2||2\r\nEND\r\n"
ROWS = [{"id": 1, "name": "甲", "amount": Decimal("1.50")}, {"id": 2, "name": None, "amount": Decimal(2)}]


def create_sp_template(*body, **settings):
    return files.Template("SP", body=body, **settings)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN,
        CLEAN.replace("\r\n", "\n"),
        CLEAN.replace("\r\n", "\r"),
        CLEAN.replace("\r\n", "\r\r\n"),
        CLEAN.replace("\r\n", "\n  \n"),
        CLEAN.replace("|", " | "),
        "\n\n" + CLEAN.rstrip(),
        CLEAN + "\x1a",
        CLEAN + "\n" * 20_000,
    ],
    ids=range(10),
)
def test_file_variants_read_identically(content, ledger_template, save_file):
    with files.read(save_file(content), ledger_template) as reader:
        assert (reader.head, reader.tail) == ({"totalCount": 2, "total": Decimal("3.5")}, {"end": "END"})
        assert list(reader) == ROWS


def test_decimal_keeps_own_scale_in_rows_and_largest_in_batches(ledger_template, save_file, read_rows):
    assert [str(row["amount"]) for row in read_rows(save_file(CLEAN), ledger_template)] == ["1.50", "2"]
    with files.read(save_file(CLEAN), ledger_template) as reader:
        assert next(reader.batches()).schema.types == [pa.int64(), pa.string(), pa.decimal128(38, 2)]


def test_larger_scale_in_later_block_widens_table(save_file):
    with files.read(save_file("x|1.5\n" * 200_000 + "y|0.125\n"), create_sp_template("a", "b||BigDecimal")) as reader:
        amounts = reader.table()["b"]
    assert (amounts[0].as_py(), amounts[-1].as_py(), len(amounts)) == (Decimal("1.5"), Decimal("0.125"), 200_001)


def test_error_has_location_and_follows_valid_rows(ledger_template, save_file):
    path = save_file("Count:0|Total:0\nId|Name|Amount\n\n" + "1|a|1\r\n" * 200_000 + "2|b|1,5\n3|c|x\nEND")
    valid_ids = []
    with pytest.raises(files.FileError) as error_info, files.read(path, ledger_template) as reader:
        valid_ids.extend(row["id"] for row in reader)

    error = pickle.loads(pickle.dumps(error_info.value))
    assert isinstance(error, CeleryFlowError)
    assert str(error).startswith(f"{path}, line 200004, column 'amount', value '1,5': This is not a number")
    assert (error.line, error.row, len(valid_ids)) == (200_004, 200_001, 200_000)


def test_wrong_totals_raise_unless_check_is_false(ledger_template, save_file, read_rows):
    path = save_file(CLEAN.replace("3.50", "3.51"))
    with pytest.raises(files.FileError, match=r"head has total = 3\.51, but the rows give 3\.50"):
        read_rows(path, ledger_template)
    with pytest.raises(files.FileError, match="control totals"):
        files.split(path, ledger_template)
    assert read_rows(path, ledger_template, check=False) == ROWS


def test_head_is_readable_without_rows(ledger_template, save_file):
    with files.read(save_file(CLEAN.replace("1|甲", "broken")), ledger_template) as reader:
        assert reader.head["totalCount"] == 2


def test_second_pass_over_reader_raises(ledger_template, save_file):
    with files.read(save_file(CLEAN), ledger_template) as reader:
        list(reader.batches())
        with pytest.raises(files.FileError, match="read already"):
            list(reader)


@pytest.mark.parametrize("end", ["", "\n"])
def test_line_over_size_limit_is_rejected(end, save_file, read_rows):
    with pytest.raises(files.FileError, match=r"line 2: .* 1 MiB"):
        read_rows(save_file("a|b\nc|" + "d" * 2**20 + end), create_sp_template("a", "b"))
    assert len(read_rows(save_file("a|b\nc|" + "d" * (2**20 - 3) + end), create_sp_template("a", "b"))) == 2


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "is empty"),
        ("Count:2|Total:3.50\n", "ends before its head"),
        (CLEAN.replace("|", ";"), "seems to use ';'"),
        (CLEAN.replace("Name", "Nom"), "line 2, column 'name', value 'Nom'"),
        (CLEAN.encode("utf-16"), "not utf-8"),
        (CLEAN.encode("gbk"), "line 3.*not utf-8"),
        (CLEAN.replace("2||2", "2|2"), "line 4.*Expected 3 fields"),
        (CLEAN.replace("2||2", "||2"), "line 4, column 'id': A value is required"),
    ],
    ids=range(8),
)
def test_invalid_file_error_names_cause(content, message, ledger_template, save_file, read_rows):
    with pytest.raises(files.FileError, match=message):
        read_rows(save_file(content), ledger_template)


@pytest.mark.parametrize(
    ("column_type", "field", "value"),
    [
        ("Long", "+007", 7),
        ("BigDecimal", "1e3", Decimal(1000)),
        ("BigDecimal", "0." + "0" * 37 + "1", Decimal("1e-38")),
        ("Boolean", "TRUE", True),
        ("DigitalChar", "007", "007"),
        ("String", "\t\u3000a\xa0 ", "\u3000a\xa0"),
        ("Date:yyyyMMdd", "20240229", date(2024, 2, 29)),
    ],
)
def test_field_parses_as_column_type(column_type, field, value, save_file, read_rows):
    assert read_rows(save_file(f"k|{field}"), create_sp_template("k", f"v||{column_type}")) == [{"k": "k", "v": value}]


@pytest.mark.parametrize(
    ("column_type", "field"),
    [
        *[("Long", field) for field in ("0x10", "1_000", "1.0", str(2**63), "9" * 5000)],
        *[("BigDecimal", field) for field in ("NaN", "1e999999999", "1e38", "1,234.50", "(5")],
        *[("Double", field) for field in ("inf", "1e999", "1e-999")],
        ("Integer", str(2**31)),
        ("Date:yyyyMMdd", "00000101"),
        ("Date:HHmmss", "235960"),
        ("Date:yyyy-MM-dd HH:mm:ss", "2024-01-01T00:00:00"),
    ],
    ids=lambda value: value[:20],
)
def test_invalid_field_is_rejected(column_type, field, save_file, read_rows):
    with pytest.raises(files.FileError, match="line 1, column 'v'"):
        read_rows(save_file(f"k|{field}"), create_sp_template("k", f"v||{column_type}"))


def test_lenient_template_accepts_short_and_long_rows(save_file, read_rows):
    template, path = create_sp_template("a", "b||Long", lenient=True), save_file("x|1|surplus\ny\nz|3\n")
    assert read_rows(path, template) == [{"a": "x", "b": 1}, {"a": "y"}, {"a": "z", "b": 3}]
    with files.read(path, template) as reader:
        assert reader.table().to_pydict() == {"a": ["x", "y", "z"], "b": [1, None, 3]}


def test_slice_summaries_validate_file_totals(ledger_template, create_rows, write_file):
    path = write_file(ledger_template, create_rows(50))
    summaries = [
        files.validate(file_slice, ledger_template).summary
        for file_slice in files.split(path, ledger_template, size=99, check=False)
    ]
    stored_summaries = [{key: str(value) for key, value in summary.items()} for summary in summaries]

    assert files.validate_totals(path, ledger_template, stored_summaries).summary == {
        "totalCount": 50,
        "total": Decimal("1287.50"),
    }
    assert files.validate_totals(path, ledger_template, summaries).valid
    assert files.validate_totals(path, ledger_template, summaries[1:]).mismatches == ["totalCount", "total"]


def test_validate_raises_for_missing_file(ledger_template, tmp_path):
    with pytest.raises(files.FileMissing, match=r"nothing\.txt"):
        files.validate(tmp_path / "nothing.txt", ledger_template)


def run_python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=False)


def test_import_without_extra_names_install_command():
    result = run_python("import sys; sys.modules['pyarrow'] = None; import celeryflow.files")
    assert "ImportError: celeryflow.files needs the 'files' extra" in result.stderr
    assert 'pip install ".[files]"' in result.stderr


def test_files_package_imports_neither_celery_nor_sqlalchemy():
    result = run_python("import sys, celeryflow.files; print({'celery', 'sqlalchemy'} & sys.modules.keys())")
    assert result.stdout == "set()\n"
