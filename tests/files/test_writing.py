from collections import defaultdict
from contextlib import suppress
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pytest

from celeryflow import files
from celeryflow.files import FileError, Template


def test_counts_sums_and_markers_are_filled_in(ledger_template, create_rows, write_file):
    expected = "Count:2|Total:3.50\r\nId|Name|Amount\r\n1|名1|1.25\r\n2|名2|2.25\r\nEND\r\n"
    assert write_file(ledger_template, create_rows(2)).read_bytes() == expected.encode()


def test_conditional_totals_use_written_values(write_file):
    template = Template(
        "SP",
        body=["code", "ok||Boolean|default:true", "amount||BigDecimal"],
        tail=["okSum||BigDecimal", "abCount||Long", "ones||Long"],
        sums=["okSum|amount|ok=true"],
        statistics=["abCount|code(1,3)=ab|ok=true", "ones|amount=1"],
    )
    rows = [{"code": "xab", "amount": Decimal("1.0")}, {"code": "yab", "ok": False, "amount": 2}, {"amount": 4}]
    assert write_file(template, rows).read_text().split()[-1] == "5.0|1|1"


def test_given_totals_must_match_unless_check_is_false(ledger_template, create_rows, write_file):
    with pytest.raises(FileError, match="totalCount = 9, but the rows give 2"):
        write_file(ledger_template, create_rows(2), head={"totalCount": 9})
    assert (
        write_file(ledger_template, create_rows(2), head={"totalCount": 9}, check=False)
        .read_text()
        .startswith("Count:9|Total:3.50")
    )


def test_invalid_head_is_rejected_before_rows(ledger_template, tmp_path):
    with pytest.raises(FileError, match="column 'totl': The head has no such column"):
        files.write(tmp_path / "out", ledger_template, head={"totl": 1})


def test_directory_url_is_rejected(ledger_template, tmp_path):
    with pytest.raises(FileError, match="names a directory"):
        files.write(f"{tmp_path}/out/", ledger_template).close()


def test_tail_can_be_set_after_rows(tmp_path):
    with files.write(tmp_path / "out", Template("SP", body=["a"], tail=["note"])) as writer:
        writer.write({"a": "x"})
        writer.tail["note"] = "done"
        assert not (tmp_path / "out").exists()
    assert (tmp_path / "out").read_bytes() == b"x\r\ndone\r\n"


@pytest.mark.parametrize("kind", [dict, lambda row: defaultdict(lambda: None, row)])
def test_unknown_row_key_is_rejected(kind, ledger_template, write_file):
    rows = [kind({"id": 1, "name": "x", "amonut": 5})]
    with pytest.raises(FileError, match="row 1, column 'amonut'"):
        write_file(ledger_template, rows)
    assert b"1|x|0" in write_file(ledger_template, rows, ignore_extra=True).read_bytes()


def test_row_dict_can_be_reused_after_write(write_file):
    def reuse_row(row):
        for number in range(3):
            row["a"] = number
            yield row

    assert write_file(Template("SP", body=["a||Long"]), reuse_row({})).read_text().split() == ["0", "1", "2"]


def test_suppressed_error_prevents_publishing(ledger_template, create_rows, tmp_path):
    writer = files.write(tmp_path / "out", ledger_template)
    for row in [{"id": "bad"}, *create_rows(5000)]:
        with suppress(FileError):
            writer.write(row)
    with pytest.raises(FileError, match=r"closed after an error.*row 1, column 'id'"):
        writer.close()
    assert not list(tmp_path.iterdir())


def test_rows_and_batches_keep_order(tmp_path):
    with files.write(tmp_path / "out", Template("SP", body=["a", "b"])) as writer:
        writer.write({"a": "1"})
        writer.write_batch(pa.table({"b": pa.array(["skip", "x"]).dictionary_encode(), "a": [0, 2]}).slice(1))
        writer.write({"a": "3"})
    assert (tmp_path / "out").read_text().split() == ["1|", "2|x", "3|"]


@pytest.mark.parametrize(
    ("kind", "value", "field"),
    [
        ("BigDecimal", Decimal("1E-8"), "0.00000001"),
        ("BigDecimal", Decimal("1E+3"), "1000"),
        ("BigDecimal", Decimal("-0.00"), "0.00"),
        ("BigDecimal", "12.50", "12.50"),
        ("Double", 3.0, "3.0"),
        ("Double", 0.0001, "1.0E-4"),
        ("Double", 12345678.0, "1.2345678E7"),
        ("String|default:n/a", "  ", "n/a"),
        ("Date:yyyyMMdd", datetime(2024, 3, 15), "20240315"),
        ("Date:yyyyMMdd", "2024-03-15", "20240315"),
        ("Date:yyyyMMddHH", date(2024, 3, 15), "2024031500"),
    ],
)
def test_value_is_formatted_for_its_type(kind, value, field, write_file, tmp_path):
    template = Template("SP", body=["k", f"v||{kind}"])
    with files.write(tmp_path / "arrow", template) as writer:
        writer.write_batch(pa.table({"v": [value]}))
    assert write_file(template, [{"v": value}]).read_text() == (tmp_path / "arrow").read_text() == f"|{field}\n"


@pytest.mark.parametrize(
    ("pattern", "value"),
    [
        ("yyyyMMdd", datetime(2024, 3, 15, 9)),
        ("yyyyMM", date(2024, 3, 15)),
        ("yyMMdd", date(1950, 1, 1)),
        ("yyyyMMddHHmmss", datetime(2024, 3, 15, microsecond=1)),
        ("yyyyMMddHHmmss", datetime(2024, 3, 15, tzinfo=UTC)),
    ],
)
def test_lossy_date_pattern_is_rejected(pattern, value, write_file, tmp_path):
    template = Template("SP", body=["k", f"v||Date:{pattern}"])
    with pytest.raises(FileError, match="column 'v'"):
        write_file(template, [{"v": value}])
    with pytest.raises(FileError, match="column 'v'"):
        files.write(tmp_path / "arrow", template).write_batch(pa.table({"v": [value]}))


def test_nanoseconds_are_rejected(tmp_path):
    with pytest.raises(FileError, match="column 'v'"):
        files.write(tmp_path / "out", Template("SP", body=["v||Date:yyyyMMddHHmmss"])).write_batch(
            pa.table({"v": pa.array([1], pa.timestamp("ns"))})
        )


@pytest.mark.parametrize(
    ("value", "message"), [(None, "blank line"), ("x" * 2**20, "1 MiB"), ("\ufeffx", "FEFF")], ids=range(3)
)
def test_unreadable_row_is_rejected(value, message, write_file):
    with pytest.raises(FileError, match=message):
        write_file(Template("SP", body=["a"]), [{"a": value}])


def test_fund_count_widths_come_from_template(write_file, read_rows):
    counts = ["${columnInfo.count(body)}|n|Integer|[8,0]", "${totalCount}|n|Long|[16,0]"]
    template = Template.load({"protocol": "fund", "head": ["m||[8]"], "body": ["a||[2]"], "protocolDataType": counts})
    path = write_file(template, [{"a": "x"}])
    assert path.read_bytes() == b"OFDCFDAT\r\n00000001\r\na\r\n0000000000000001\r\nx \r\n"
    assert read_rows(path, template) == [{"a": "x"}]
