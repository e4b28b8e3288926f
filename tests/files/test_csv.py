import csv
from decimal import Decimal

import pytest

from celeryflow import files

TEMPLATE = files.Template("CSV", body=["id|Account Id|Long", "name|Name", "amount|Amount|BigDecimal"])
CLEAN = 'Account Id,Name,Amount\n1,"Li, ""Na""\nJr",1.50\n2,5" pipe,\n'
ROWS = [
    {"id": 1, "name": 'Li, "Na"\nJr', "amount": Decimal("1.50")},
    {"id": 2, "name": '5" pipe', "amount": None},
]


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN + ",,\n\n",
        "Amount,,\nDaily report, March\n\n" + CLEAN,
        CLEAN.replace("Account Id,Name", '"ACCOUNT_ID", name '),
        CLEAN.replace("Account Id", "id"),
        CLEAN.replace('1,"Li', '1, "Li'),
        'Amount,Account Id,Name,\n1.50,1,"Li, ""Na""\nJr",\n,2,"5"" pipe",\n',
    ],
    ids=range(7),
)
def test_csv_variants_read_identically(content, save_file, read_rows):
    path = save_file(content)
    assert read_rows(path, TEMPLATE) == ROWS
    assert [
        row for file_slice in files.split(path, TEMPLATE, size=1) for row in read_rows(file_slice, TEMPLATE)
    ] == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.replace(",", ";"), "separated by ';'"),
        (CLEAN.replace("Amount", "Sum"), "no column named 'Amount'"),
        (CLEAN.replace("Amount", "Amount,Name"), "More than one column"),
        (CLEAN.replace("Amount", "Amount,Note"), "ignoreOtherColumns"),
        (CLEAN.partition("\n")[2], "line 1.*no header"),
        (CLEAN + '3,"open,1\n4,x,1\n', "line 5.*quote"),
        (CLEAN + '3,"a"b,1\n', "line 5.*quote"),
        (CLEAN + "3,x,1,234.50\n", "line 5.*found 4"),
        (CLEAN + "3,x\n", "line 5.*found 2"),
        ("7,x,1\n" + CLEAN, "above the header"),
    ],
    ids=range(10),
)
def test_invalid_csv_error_names_cause(content, message, save_file, read_rows):
    with pytest.raises(files.FileError, match=message):
        read_rows(save_file(content), TEMPLATE)


def test_other_columns_can_be_ignored(save_file, read_rows):
    template = files.Template.load({"protocol": "csv", "body": ["b||Long"], "ignoreOtherColumns": True})
    assert read_rows(save_file("a,b,c\nx,1,y\n"), template) == [{"b": 1}]


def test_quoted_line_breaks_span_block_boundaries(write_file, read_rows):
    rows = [{"id": number, "name": 'a\n"b"\r\n' * 30 + "c", "amount": None} for number in range(8000)]
    path = write_file(TEMPLATE, rows)
    assert read_rows(path, TEMPLATE) == rows
    assert [
        row for file_slice in files.split(path, TEMPLATE, size=700_000) for row in read_rows(file_slice, TEMPLATE)
    ] == rows


def test_formulas_are_escaped_and_round_trip(write_file, read_rows):
    names = ["=1+1", "+86", "-x", "@SUM(A1)", "'=quoted", "'plain"]
    rows = [{"id": -1, "name": name, "amount": Decimal("-2")} for name in names]
    path = write_file(TEMPLATE, rows)

    cells = list(csv.reader(path.read_text().splitlines()))[1:]
    assert cells == [["-1", name, "-2"] for name in ("'=1+1", "'+86", "'-x", "'@SUM(A1)", "''=quoted", "'plain")]
    assert read_rows(path, TEMPLATE) == rows
    assert ",=1+1," in write_file(TEMPLATE.replace(escape_formulas=False), rows).read_text()


def test_merge_sort_and_compare_match_reordered_columns_by_name(save_file, read_rows, tmp_path):
    first, second = save_file("id,name,amount\n2,b,5\n", "first"), save_file("amount,name,id\n7,a,1\n", "second")
    files.merge([first, second], tmp_path / "merged", TEMPLATE, check=False)
    files.sort([first, second], tmp_path / "sorted", TEMPLATE, by="id")

    assert (tmp_path / "merged").read_text() == "Account Id,Name,Amount\n2,b,5\n1,a,7\n"
    assert (tmp_path / "sorted").read_text() == "Account Id,Name,Amount\n1,a,7\n2,b,5\n"
    assert files.compare(second, save_file("id,name,amount\n1,a,7\n"), TEMPLATE, on="id").equal


def test_sort_and_merge_escape_formulas(save_file, tmp_path):
    path = save_file("id,name,amount\n1,=1+1,5\n")
    files.merge([path], tmp_path / "merged", TEMPLATE)
    files.sort(path, tmp_path / "sorted", TEMPLATE, by="id")
    assert (
        (tmp_path / "merged").read_text() == (tmp_path / "sorted").read_text() == "Account Id,Name,Amount\n1,'=1+1,5\n"
    )
