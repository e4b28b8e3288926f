"""Number formats, date patterns, encodings, and CSV as banks export it."""

from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from celeryflow import files
from celeryflow.files import FileError, Template

COLUMNS = ["name", "amount||BigDecimal"]
EUROPEAN = {"decimal_separator": ",", "grouping_separator": "."}
FRENCH = {"decimal_separator": ",", "grouping_separator": " ", "currency_symbol": " €"}
DOLLARS = {"grouping_separator": ",", "currency_symbol": "$"}


def create_template(attributes, **settings):
    return Template("SP", body=["key", f"value||{attributes}"], **settings)


@pytest.mark.parametrize(
    ("settings", "field", "expected"),
    [
        *[({}, field, "-15.25") for field in ("(15.25)", "15.25-", "−15.25")],
        *[({}, field, "15.25") for field in ("+15.25", "15.25+")],
        *[(EUROPEAN, field, "1250.50") for field in ("1.250,50", "1250,50")],
        (EUROPEAN, "1.250", "1250"),
        *[(FRENCH, f"1{space}250,50{space}€", "1250.50") for space in " \xa0\u202f"],
        *[(DOLLARS, field, "-1250.50") for field in ("($1,250.50)", "-$1,250.50", "$-1,250.50", "$ (1,250.50)")],
        (DOLLARS, "12,34,567.00", "1234567.00"),
        ({"grouping_separator": "'"}, "1’250.5", "1250.5"),
    ],
)
def test_number_is_read_in_declared_format(settings, field, expected, save_file, read_rows):
    path, template = save_file(f"a|{field}\nb|\n"), create_template("BigDecimal", **settings)
    assert [str(row["value"]) for row in read_rows(path, template)] == [expected, "None"]
    with files.read(path, template) as reader:
        assert reader.table()["value"].to_pylist() == [Decimal(expected), None]


@pytest.mark.parametrize(
    "field", ["1,5", "0,125", "1,2345", ",125", "1,,250", "1.250,50", "(-5)", "-5-", "(5", "$5$", "€5", "$", "-"]
)
def test_malformed_number_is_rejected(field, save_file, read_rows):
    with pytest.raises(FileError, match="line 2, column 'value'"):
        read_rows(save_file(f"a|1,250\nb|{field}"), create_template("BigDecimal", **DOLLARS))


@pytest.mark.parametrize(
    ("attributes", "field", "expected_hint"),
    [
        ("BigDecimal", "11,90", r"decimal_separator=',' \(decimalSeparator\) to read it as 11.90"),
        ("BigDecimal", "1,250", "grouping_separator=','.* as 1250, or decimal_separator=','.* as 1.250"),
        ("BigDecimal", "R$ 1.250,50", r"grouping_separator='\.'.*currency_symbol='R\$'"),
        ("BigDecimal", "0012L", "overpunch"),
        ("Long", "1 250", "grouping_separator=' '"),
        ("Date:yyyyMMdd", "05-Mar-2027 01:30 PM", "Date:dd-MMM-yyyy hh:mm a"),
        ("Date:yyyyMMdd", "01/02/2027", "Date:dd/MM/yyyy or Date:MM/dd/yyyy"),
    ],
)
def test_error_names_setting_that_reads_value(attributes, field, expected_hint, save_file, read_rows):
    with pytest.raises(FileError, match=expected_hint):
        read_rows(save_file(f"a|{field}"), create_template(attributes))


@pytest.mark.parametrize(
    ("attributes", "settings", "value", "field"),
    [
        ("BigDecimal", EUROPEAN, Decimal("-1234567.50"), "-1.234.567,50"),
        ("BigDecimal", FRENCH, Decimal("1250.5"), "1 250,5 €"),
        ("BigDecimal", DOLLARS, Decimal("-0.05"), "-$0.05"),
        ("Long", DOLLARS, 1234567, "1234567"),
        ("Double", EUROPEAN, 1250.5, "1250,5"),
        ("BigDecimal|[9,2]|implied", {}, Decimal("-12.50"), "-1250"),
        ("BigDecimal|[9,2]|overpunch", {}, Decimal("-1.23"), "12L"),
        ("Long|overpunch", {}, 120, "12{"),
        ("Date:dd-MMM-yyyy hh:mm a", {}, datetime(2027, 3, 5, 0, 30), "05-Mar-2027 12:30 AM"),
        ("Date:MMMM d, yyyy", {}, date(2027, 9, 5), "September 5, 2027"),
        ("Date:h:mm:ss.SSSSSS a", {}, time(12, 5, 6, 7), "12:05:06.000007 PM"),
        ("Date:yyyy-MM-dd'T'HH:mmXXX", {}, datetime(2027, 3, 5, 1, tzinfo=UTC), "2027-03-05T01:00Z"),
        (
            "Date:yyyy-MM-dd'T'HH:mmXXX",
            {},
            datetime(2027, 3, 5, 23, tzinfo=timezone(-timedelta(hours=3, minutes=30))),
            "2027-03-05T23:00-03:30",
        ),
    ],
)
def test_value_is_written_and_read_with_same_settings(
    attributes, settings, value, field, write_file, read_rows, tmp_path
):
    template = create_template(attributes, **settings)
    path = write_file(template, [{"value": value}])
    with files.write(tmp_path / "batch", template) as writer:
        writer.write_batch(pa.table({"value": [value]}))
    with files.read(path, template) as reader, files.write(tmp_path / "copy", template) as writer:
        writer.write_rows(reader)

    assert {file.read_text() for file in tmp_path.iterdir()} == {f"|{field}\n"}
    assert read_rows(path, template) == [{"key": None, "value": value}]


def test_large_and_small_decimals_of_several_scales_are_written_together(write_file):
    rows = [{"value": Decimal(text)} for text in ("1.5", "2", "12345678901234567890123", "3", "0.25")]
    lines = write_file(create_template("BigDecimal", **EUROPEAN), rows).read_text().split()
    assert lines == ["|1,5", "|2", "|12.345.678.901.234.567.890.123", "|3", "|0,25"]


def test_text_that_has_two_readings_is_rejected_on_write(write_file):
    template = create_template("BigDecimal", **EUROPEAN)
    assert write_file(template, [{"value": "12.50"}, {"value": "12,50"}]).read_text() == "|12,50\n|12,50\n"
    with pytest.raises(FileError, match=r"ambiguous: 1\.250 or 1250"):
        write_file(template, [{"value": "1.250"}])


@pytest.mark.parametrize(
    ("pattern", "field"),
    [("hh:mm a", "13:00 PM"), ("hh:mm a", "00:10 AM"), ("dd-MMM-yyyy", "30-Feb-2027"), ("yyyyMMdd", "2027035")],
)
def test_impossible_date_is_rejected(pattern, field, save_file, read_rows):
    with pytest.raises(FileError, match="column 'value'"):
        read_rows(save_file(f"a|{field}"), create_template(f"Date:{pattern}"))


def test_leading_zeros_are_optional_between_separators(save_file, read_rows):
    rows = read_rows(save_file("a|3/5/2027 9:05\nb|12/25/2027 19:05"), create_template("Date:MM/dd/yyyy HH:mm"))
    assert [row["value"] for row in rows] == [datetime(2027, 3, 5, 9, 5), datetime(2027, 12, 25, 19, 5)]


@pytest.mark.parametrize("encoding", ["UTF-16", "UTF-16BE", "UTF-32", "cp037", "cp1140", "UTF-7", "iso2022_jp_2"])
def test_file_in_any_encoding_is_written_split_merged_and_sorted(encoding, write_file, read_rows, tmp_path):
    template = Template("CSV", body=COLUMNS, tail=["end||default:END", "totalCount||Long"], encoding=encoding)
    rows = [{"name": f"Zoë, {'é' * (number % 40)}{number}", "amount": Decimal(number)} for number in range(5000)]
    lines = ["name,amount", *(f'"{row["name"]}",{row["amount"]}' for row in rows), "END,5000", ""]
    path = write_file(template, rows)

    slices = files.split(path, template, size=50_000)
    files.merge(slices, tmp_path / "merged", template)
    files.sort(path, tmp_path / "sorted", template, by="amount")

    assert path.read_bytes().decode(encoding) == "\r\n".join(lines)
    assert path.read_bytes() == (tmp_path / "merged").read_bytes() == (tmp_path / "sorted").read_bytes()
    assert [row for file_slice in slices for row in read_rows(file_slice, template)] == rows


def test_slice_of_utf16_file_reads_only_nearby_pages(write_file, read_rows, monkeypatch):
    template = Template("SP", body=COLUMNS, encoding="UTF-16")
    path = write_file(template, [{"name": "x" * 100, "amount": 1}] * 20_000)
    file_slice, read_sizes = files.split(path, template, size=100_000)[10], []
    read_range = files.storage.streams.FileSource._read_range
    monkeypatch.setattr(
        files.storage.streams.FileSource,
        "_read_range",
        lambda source, start, stop: read_sizes.append(stop - start) or read_range(source, start, stop),
    )

    assert len(read_rows(file_slice, template)) == 962
    assert sum(read_sizes) < path.stat().st_size / 8


@pytest.mark.parametrize(
    ("content", "encoding", "expected_message"),
    [
        ("a|1".encode("utf-16"), "utf-8", "Set encoding .* to 'UTF-16'"),
        ("a|1".encode("utf-8-sig"), "utf-16", "Set encoding .* to 'UTF-8'"),
        ("a|1".encode("utf-16-le"), "utf-16", "UTF-16LE"),
        ("a|1\nb\ud800|2".encode("utf-16", "surrogatepass"), "utf-16", "line 2.*not utf-16"),
    ],
)
def test_wrong_encoding_error_names_cause(content, encoding, expected_message, save_file):
    error = files.validate(save_file(content), Template("SP", body=COLUMNS, encoding=encoding)).error
    with pytest.raises(FileError, match=expected_message):
        raise error


def test_ebcdic_line_break_is_read_and_written(write_file, read_rows):
    template = Template("SP", body=COLUMNS, encoding="cp500", line_break="\x85")
    path = write_file(template, rows := [{"name": "a", "amount": 1}, {"name": "b", "amount": 2}])
    assert path.read_bytes() == "a|1\x85b|2\x85".encode("cp500")
    assert read_rows(path, template.replace(line_break="\n")) == rows
    with pytest.raises(FileError, match="column 'name'"):
        write_file(template, [{"name": "a\x85b"}])


def test_csv_with_head_and_tail_checks_totals(write_file, save_file, read_rows):
    template = Template(
        "CSV", head=["account"], body=COLUMNS, tail=["label||default:Total", "total||BigDecimal"], sums=["total|amount"]
    )
    rows = [{"name": "A", "amount": Decimal("1.50")}]
    assert (
        write_file(template, rows, head={"account": "X, 1"}).read_text() == '"X, 1"\nname,amount\nA,1.50\nTotal,1.50\n'
    )
    assert read_rows(save_file("X,\n,\namount,name\n1.50,A\n,\nTotal,1.50,\n,\n"), template) == rows
    assert files.validate(save_file("X\nname,amount\nA,1.50\nTotal,2\n"), template).mismatches == ["total"]
    with pytest.raises(FileError, match="must start with 'Total'"):
        read_rows(save_file("X\nname,amount\nA,1.50\nB,1.50\n"), template)


def test_error_in_last_line_suggests_tail(save_file, read_rows):
    with pytest.raises(FileError, match=r"line 3.*declare it as the template's tail"):
        read_rows(save_file("id,name\n1,A\nTotal,1\n"), Template("CSV", body=["id||Long", "name"]))


def test_csv_without_header_round_trips(write_file, read_rows):
    template = Template.load({"protocol": "CSV", "body": COLUMNS, "hasHeader": False})
    path = write_file(template, rows := [{"name": "A", "amount": 1}])
    assert (path.read_text(), read_rows(path, template)) == ("A,1\n", rows)
    with pytest.raises(FileError, match="hasHeader"):
        read_rows(path, template.replace(has_header=True))


@pytest.mark.parametrize("protocol", ["CSV", "SP"])
@pytest.mark.parametrize("valid_row_count", [1, 3000])
@pytest.mark.parametrize("is_first", [True, False])
def test_surplus_field_in_one_row_is_rejected(protocol, valid_row_count, is_first, save_file):
    template = Template(protocol, body=["name", "debit||BigDecimal", "credit||BigDecimal"], separator=",")
    lines = (["Beta,5.00,"] * valid_row_count + ["Alpha,1,250.00,"])[:: -1 if is_first else 1]
    path = save_file("name,debit,credit\n" * (protocol == "CSV") + "\n".join(lines))

    assert files.validate(path, template).error.value == "Alpha,1,250.00,"
    assert not all(files.validate(item, template) for item in files.split(path, template, size=9000, check=False))


@pytest.mark.parametrize(
    ("template", "content"),
    [
        (Template("CSV", body=COLUMNS), "name,amount\nA,1,\nB,2,\n"),
        (Template("CSV", body=COLUMNS), "name,amount,\nA,1\nB,2\n"),
        (
            Template("DE", head=["totalCount||Long", "x", "y"], body=COLUMNS, tail=["end||default:END"]),
            "||\ntotalCount:2|x:|y:\nname|amount|\nA|1|\n||\nB|2|\nEND||\n||\n",
        ),
    ],
)
def test_surplus_field_in_every_row_is_accepted(template, content, save_file, read_rows, tmp_path):
    path, rows = save_file(content), [{"name": "A", "amount": 1}, {"name": "B", "amount": 2}]
    files.merge([path, *files.split(path, template, size=1)], tmp_path / "merged", template, check=False)

    assert read_rows(path, template) == rows
    assert read_rows(tmp_path / "merged", template) == rows * 2


@pytest.mark.parametrize(("count", "expected_names"), [(2, ["a", "b"]), (3, ["a", None, "b"])])
@pytest.mark.parametrize("check", [True, False])
def test_separator_row_is_data_only_if_count_includes_it(count, expected_names, check, save_file, read_rows):
    template, path = Template("SP", head=["totalCount||Long"], body=COLUMNS), save_file(f"{count}\na|1\n|\nb|2\n")
    slices = files.split(path, template, size=1, check=check)

    assert [row["name"] for row in read_rows(path, template)] == expected_names
    assert [row["name"] for file_slice in slices for row in read_rows(file_slice, template)] == expected_names


def test_null_row_is_written_only_with_count(write_file, read_rows):
    template, rows = Template("SP", body=["a", "b"]), [{"a": None, "b": None}]
    with pytest.raises(FileError, match="give the template a totalCount"):
        write_file(template, rows)
    template = template.replace(tail=["totalCount||Long"])
    assert read_rows(write_file(template, rows), template) == rows
