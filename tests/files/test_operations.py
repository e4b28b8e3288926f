"""Split, merge, compare and completeness."""

from decimal import Decimal

import pytest

from celeryflow import files
from celeryflow.files import FileError, Template, comparing


@pytest.fixture
def write_part(tmp_path):
    def write(template, rows, name):
        with files.write_part(tmp_path / name, template) as writer:
            writer.write_rows(rows)
        return tmp_path / name

    return write


@pytest.mark.parametrize(("content", "sizes"), [("abcd\n" * 5, [10, 10, 5]), ("abc\r\n" * 3, [10, 5]), ("", [0])])
def test_slice_extends_to_line_end(content, sizes, save_file):
    slices = files.split(save_file(content), Template("SP", body=["a"]), size=5)
    assert [file_slice.stop - file_slice.start for file_slice in slices] == sizes


def test_slice_error_has_line_number_of_whole_file(save_file, read_rows):
    template = Template("SP", body=["a||Long"])
    last = files.split(save_file("1\n" * 99 + "x\n"), template, size=20, check=False)[-1]
    with pytest.raises(FileError, match="line 100, column 'a'"):
        read_rows(last, template)


def test_slice_of_replaced_file_is_rejected(ledger_template, create_rows, write_file, read_rows):
    file_slice = files.split(write_file(ledger_template, create_rows(5)), ledger_template)[0]
    write_file(ledger_template, create_rows(5, first=3))
    with pytest.raises(FileError, match="changed since it was split"):
        read_rows(file_slice, ledger_template)


def test_merge_does_not_parse_parts(ledger_template, create_rows, write_part, write_file, tmp_path, monkeypatch):
    parts = [
        write_part(ledger_template, create_rows(3), "a"),
        write_part(ledger_template, [], "empty"),
        write_part(ledger_template, create_rows(2, first=4), "b"),
    ]
    monkeypatch.delattr(files.Reader, "decode_blocks")

    summary = files.merge(parts, tmp_path / "merged", ledger_template)

    assert summary == {"totalCount": 5, "total": Decimal("16.25")}
    assert (tmp_path / "merged").read_bytes() == write_file(ledger_template, create_rows(5)).read_bytes()


def test_part_is_readable(ledger_template, create_rows, write_part, read_rows):
    assert read_rows(write_part(ledger_template, create_rows(3), "a"), ledger_template) == create_rows(3)


def test_merge_without_inputs_writes_valid_empty_file(ledger_template, tmp_path, read_rows):
    files.merge([], tmp_path / "merged", ledger_template)
    assert read_rows(tmp_path / "merged", ledger_template) == []


def test_merge_rejects_duplicate_truncated_incompatible_or_missing_part(
    ledger_template, create_rows, write_part, save_file, tmp_path
):
    valid_part = write_part(ledger_template, create_rows(3), "valid_part")
    for other, message in [
        (valid_part, "given twice"),
        (save_file(valid_part.read_bytes()[:-5]), "should have"),
        (write_part(ledger_template.replace(encoding="gbk"), create_rows(1), "foreign"), "another template"),
        (tmp_path / "absent", "no such file"),
    ]:
        with pytest.raises(FileError, match=message):
            files.merge([valid_part, other], tmp_path / "merged", ledger_template)
    assert not (tmp_path / "merged").exists()


def test_merge_takes_head_fields_from_caller_or_last_input(save_file, tmp_path):
    template = Template("SP", head=["totalCount||Long", "day", "sender"], body=["a"])
    inputs = [save_file("1|mon|a\nx\n", "first"), save_file("1|tue|b\ny\n", "second")]
    files.merge(inputs, tmp_path / "merged", template, head={"sender": "us"})
    assert (tmp_path / "merged").read_text() == "2|tue|us\nx\ny\n"


def test_compare_finds_missing_extra_and_differing_rows(ledger_template, create_rows, write_file):
    left, right = create_rows(5), create_rows(5, first=2)[::-1]
    right[1] = right[1] | {"amount": Decimal("5.26")}
    right[2] = right[2] | {"amount": Decimal("4.2500")}
    paths = write_file(ledger_template, left, "left"), write_file(ledger_template, right, "right")

    result = files.compare(*paths, ledger_template, on=["id"])

    assert (result.equal, result.matched, list(result.missing), list(result.extra)) == (False, 3, left[:1], right[:1])
    assert list(result.differing) == [files.Difference({"id": 5}, ["amount"], left[4], right[1])]
    assert not files.compare(*paths, ledger_template, on="id", ignore=["amount"]).differing


def test_compare_supports_two_templates_and_spools_differences(ledger_template, create_rows, write_file):
    right_template = Template("FUND", body=["amount||BigDecimal|[12,4]", "id||BigDecimal|[8]"], encoding="gbk")
    right = write_file(right_template, create_rows(10), "right", ignore_extra=True)

    result = files.compare(
        write_file(ledger_template, create_rows(9000)), right, ledger_template, on="id", right_template=right_template
    )

    assert (result.columns, result.matched, len(result.missing)) == (["id", "amount"], 10, 8990)
    assert list(result.missing) == create_rows(8990, first=11)


def test_compare_limits_rows_per_key(ledger_template, write_file, monkeypatch):
    monkeypatch.setattr(comparing, "MAX_ROWS_PER_KEY", 5)
    left = write_file(ledger_template, [{"id": number} for number in range(9)], "left")
    with pytest.raises(FileError, match="share this key"):
        files.compare(left, write_file(ledger_template, [], "right"), ledger_template, on="name")


def test_unknown_key_column_is_named_in_error(ledger_template, write_file):
    with pytest.raises(FileError, match=r"'nope'.*id, name, amount"):
        files.sort(write_file(ledger_template, []), "unused", ledger_template, by=["nope"])


@pytest.mark.parametrize(
    "sections",
    [
        {"tail": ["end||default:END"]},
        {"tail": ["totalCount||Long"]},
        {"tail": ["totalCount||Long", "sum||Long"], "sums": ["sum|b"]},
        {"head": ["totalCount||Long"]},
    ],
)
def test_no_prefix_of_file_is_complete(sections, write_file, save_file, tmp_path):
    template = Template("SP", body=["a||Long", "b||Long"], line_break="\n", **sections)
    content = write_file(template, [{"a": number, "b": 100} for number in range(11, 22)]).read_bytes()

    assert not files.is_complete(tmp_path / "absent", template)
    assert [size for size in range(len(content) - 1) if files.is_complete(save_file(content[:size]), template)] == []
    assert files.is_complete(save_file(content), template)


def test_file_without_tail_or_count_requires_marker(save_file):
    template, path = Template("CSV", body=["a"]), save_file("a\n1\n", "day.csv")
    with pytest.raises(files.TemplateError, match="marker or an index"):
        files.is_complete(path, template)
    assert not files.is_complete(path, template, marker=".ok")
    marker = save_file("", "day.csv.ok")
    assert files.is_complete(path, template, marker=".ok")
    assert files.is_complete(path, template, marker=marker)


def test_complete_index_marks_listed_files_complete(ledger_template, save_file, tmp_path):
    listed, other = save_file("", "OFD_1.TXT"), save_file("", "OFD_2.TXT")
    content = "OFDCFIDX\n22\nH0\n996\n20240315\n00000002\nOFD_1.TXT\n../escape\n"

    assert not files.is_complete(listed, ledger_template, index=save_file(content))
    index = save_file(content + "OFDCFEND")
    assert files.is_complete(listed, ledger_template, index=index)
    assert not files.is_complete(other, ledger_template, index=index)
    assert files.indexed_files(index) == [str(listed), f"{tmp_path}/%2E.%2Fescape"]
