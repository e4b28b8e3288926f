from datetime import date, time
from decimal import Decimal

import pytest

from celeryflow import files
from celeryflow.files import FileError, Template
from tests.docs.pages import DOCS, find_code_blocks

EXTRACT = Template(
    "FIXED",
    head=["type||[1]|default:H", "day||Date:yyyyMMdd|[8]"],
    body=["amount||BigDecimal|[6,2]", "name||[4]"],
    tail=["type||[1]|default:T", "totalCount||Long|[3]"],
)


@pytest.fixture
def example_variables(tmp_path, monkeypatch):
    """The variables that the examples of the format reference define."""
    monkeypatch.chdir(tmp_path)
    variables = {}
    exec("\n".join(block.content for block in find_code_blocks(DOCS / "file-formats.md", "python")), variables)
    return variables


@pytest.mark.parametrize(
    ("field", "expected"),
    [("001250", "12.50"), ("  1250", "12.50"), ("+01250", "12.50"), ("01250-", "-12.50"), ("      ", "None")],
)
def test_number_may_have_spaces_and_any_sign(field, expected, save_file, read_rows):
    assert str(read_rows(save_file(f"H20270305\n{field}Ann \nT001   \n"), EXTRACT)[0]["amount"]) == expected


@pytest.mark.parametrize(
    ("content", "expected_message"),
    [
        ("H20270305\n 12.50Ann \nT001\n", "implied:false"),
        ("H20270305\n00125{Ann \nT001\n", "overpunch"),
        ("H20270305\n001250Ann\nT001\n", "set lenient"),
        ("H20270305001250Ann 001250Ann T002", r"line_break \(lineBreak\)"),
        ("X20270305\n001250Ann \nT001\n", "head must start with 'H'"),
        ("H20270305\n001250Ann \n0001      \n", "tail must start with 'T'"),
        ("H20270305\n001250Ann \nT00", "valid tail"),
    ],
)
def test_invalid_file_error_names_cause(content, expected_message, save_file, read_rows):
    with pytest.raises(FileError, match=expected_message):
        read_rows(save_file(content), EXTRACT)


def test_lenient_template_accepts_trimmed_text_but_no_truncated_number(save_file, read_rows):
    template = EXTRACT.replace(lenient=True)
    assert [row["name"] for row in read_rows(save_file("H20270305\n001250A\n001250\nT002"), template)] == ["A", None]
    with pytest.raises(FileError, match="line 2"):
        read_rows(save_file("H20270305\n0012\nT001"), template)


@pytest.mark.parametrize("encoding", ["cp037", "gbk", "utf-16"])
def test_records_without_line_breaks_round_trip_across_pages(encoding, write_file, read_rows):
    template = Template("FIXED", body=["name||[4]", "units||Long|[7]|overpunch"], encoding=encoding, line_break="")
    rows = [{"name": "é" * (number % 3) or None, "units": number - 50} for number in range(15_000)]
    path = write_file(template, rows)

    assert len(path.read_bytes().decode("latin-1" if encoding == "gbk" else encoding)) == 11 * len(rows)
    assert [row for item in files.split(path, template, size=40_000) for row in read_rows(item, template)] == rows


def test_fund_columns_are_matched_by_name(save_file, read_rows, tmp_path):
    template = Template("FUND", head=["marker||[8]"], body=["Code||[2]", "Amount||BigDecimal|[5,2]"])
    path = save_file("OFDCFDAT\n002\nAMOUNT\ncode\n00000002\n00150A1\n00275B2\n")
    rows = [{"Code": "A1", "Amount": Decimal("1.50")}, {"Code": "B2", "Amount": Decimal("2.75")}]
    files.merge([path, *files.split(path, template, size=1)], tmp_path / "merged", template, check=False)

    assert read_rows(path, template) == rows
    assert read_rows(tmp_path / "merged", template) == rows * 2
    with pytest.raises(FileError, match=r"value 'Price'.*Code, Amount"):
        read_rows(save_file("OFDCFDAT\n002\nPrice\nCode\n00000000\n"), template)


def test_nacha_template_writes_and_checks_file_totals(example_variables, write_file, save_file, read_rows):
    template, bank = example_variables["NACHA"], {"originatingBank": "12345678", "batch": 1}
    entry = {"_layout": "entry", "receivingBank": "87654321", "checkDigit": "2", "trace": "123456780000001"}
    rows = [
        {"_layout": "batchHeader", "serviceClass": "200", "entryClass": "PPD", "effectiveOn": date(2027, 3, 8), **bank},
        {**entry, "code": "22", "account": "555", "amount": Decimal("12.50"), "receiverName": "PAYEE", "hasAddenda": 1},
        {"_layout": "addenda", "addendaType": "05", "information": "INVOICE 7", "addendaNumber": 1, "entryNumber": 1},
        {**entry, "code": "27", "amount": Decimal("1.00")},
        {**entry, "code": "37", "amount": Decimal("2.00")},
        {"_layout": "batchControl", "serviceClass": "200", "batchEntries": 4, **bank},
    ]
    head = {"destination": "876543212", "createdOn": date(2027, 3, 5), "createdAt": time(9, 30), "modifier": "A"}

    path = write_file(template, rows, head=head, tail={"blocks": 1, "hash": 262962963})

    lines = path.read_text().splitlines()
    assert [len(line) for line in lines] == [94] * 10
    assert lines[0][:40] == "101 876543212" + " " * 10 + "2703050930A094101"
    assert (lines[2][:12], lines[2][29:39], lines[2][78:]) == ("622876543212", "0000001250", "1123456780000001")
    assert lines[7].rstrip() == "9" + "000001" + "000001" + "00000004" + "0262962963" + "000000000300" + "000000001250"
    assert lines[8:] == ["9" * 94] * 2
    assert [row["_layout"] for row in read_rows(path, template)] == [row["_layout"] for row in rows]
    assert files.validate(save_file("".join(lines)), template.replace(line_break="")).valid
    assert files.validate(save_file("\n".join(lines[:3] + lines[5:])), template).mismatches == ["debits", "entries"]


def test_cnab_template_writes_and_checks_batch_count(example_variables, write_file, save_file, read_rows):
    template, batch = example_variables["CNAB_240"], {"bank": "341", "batch": 1}
    rows = [
        {"_layout": "batchHeader", "operation": "C", "companyName": "AÇÚCAR LTDA", **batch},
        {"_layout": "segmentA", "number": 1, "dueOn": date(2027, 3, 8), "amount": Decimal("1250.50"), **batch},
        {"_layout": "batchTrailer", "batchRecords": 3, "batchAmount": Decimal("1250.50"), **batch},
    ]

    path = write_file(template, rows, head={"bank": "341"}, tail={"bank": "341", "records": 5})

    lines = path.read_bytes().splitlines()
    assert [len(line) for line in lines] == [240] * 5
    assert [line[:8] for line in lines] == [b"34100000", b"34100011", b"34100013", b"34100015", b"34199999"]
    assert (lines[2][13:14], lines[2][93:101], lines[2][119:134]) == (b"A", b"08032027", b"000000000125050")
    assert lines[4][17:29] == b"000001000005"
    assert read_rows(path, template)[0]["companyName"] == "AÇÚCAR LTDA"
    assert files.validate(save_file(b"\n".join([lines[0], lines[4]])), template).mismatches == ["batches"]
    assert not files.is_complete(save_file(b"\n".join([*lines[:4], b""])), template)
