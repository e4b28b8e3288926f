"""Inputs on which other implementations of these formats silently lose or change data."""

import decimal
from decimal import Decimal

import pyarrow as pa
import pytest

from celeryflow import files
from celeryflow.files import FileError, Layout, Template


def create_sp_template(*body, **settings):
    return Template("SP", body=body, **settings)


def create_fund_template(*body, **settings):
    return Template("FUND", body=body, **settings)


@pytest.fixture(params=["rows", "Arrow"])
def encode_rows(request, tmp_path):
    """Return a function that encodes rows to bytes, through dicts or through Arrow."""

    def encode(template, rows, **options):
        with files.write(tmp_path / "out.txt", template, **options) as writer:
            writer.write_rows(rows) if request.param == "rows" else writer.write_batch(pa.Table.from_pylist(rows))
        return (tmp_path / "out.txt").read_bytes()

    return encode


@pytest.mark.parametrize("amount", ["1.239", "-0.009"])
def test_excess_decimals_are_rejected(amount, encode_rows):
    with pytest.raises(FileError, match=r"row 1, column 'a'.*2 decimals"):
        encode_rows(create_fund_template("a||BigDecimal|[6,2]"), [{"a": Decimal(amount)}])


def test_rounding_mode_applies_to_rows_and_sum(encode_rows):
    template = create_fund_template("a||BigDecimal|[6,2]", tail=["sum||BigDecimal|[6,2]"], sums=["sum|a"])
    rows = [{"a": Decimal(text)} for text in ("1.235", "1.235", "-0.009")]
    assert encode_rows(template, rows, rounding=decimal.ROUND_HALF_UP).split() == b"000124 000124 -00001 000247".split()


@pytest.mark.parametrize(("kind", "value"), [("String", "四个汉字"), ("Long", 1234567), ("Long", -123456)])
def test_value_wider_than_column_is_rejected(kind, value, encode_rows):
    with pytest.raises(FileError, match=r"column 'a'.*the column has 6"):
        encode_rows(create_fund_template(f"a||{kind}|[6]", encoding="gbk"), [{"a": value}])


@pytest.mark.parametrize(
    ("separator", "value"), [("|", "x|y"), ("|", "x\ny"), ("|", "x\ry"), ("|@|", "x|@|y"), ("|@|", "x|@"), ("||", "x|")]
)
def test_separator_or_line_break_in_value_is_rejected(separator, value, encode_rows):
    with pytest.raises(FileError, match="row 2, column 'a'"):
        encode_rows(
            create_sp_template("a", "b", separator=separator), [{"a": "fine", "b": "z"}, {"a": value, "b": "z"}]
        )


@pytest.mark.parametrize("value", ["x\ny", "甲\n乙"])
def test_line_break_in_fixed_width_value_is_rejected(value, encode_rows):
    with pytest.raises(FileError, match=r"column 'a'.*line break"):
        encode_rows(create_fund_template("a||[8]", encoding="gbk"), [{"a": value}])


@pytest.mark.parametrize("protocol", ["SP", "FUND", "CSV"])
def test_unencodable_character_is_rejected(protocol, encode_rows):
    with pytest.raises(FileError, match=r"column 'b'.*gbk has no '😀'"):
        encode_rows(Template(protocol, body=["a||[8]", "b||[8]"], encoding="gbk"), [{"a": "x", "b": "😀"}])


@pytest.mark.parametrize(("encoding", "content"), [("gbk", "a中b"), ("utf-8", "中b")])
def test_character_split_by_field_boundary_is_rejected(encoding, content, save_file, read_rows):
    with pytest.raises(FileError, match=f"column 'a'.*not {encoding}"):
        read_rows(save_file(content.encode(encoding)), create_fund_template("a||[2]", "b||[2]", encoding=encoding))


def test_undecodable_bytes_are_rejected(save_file, read_rows):
    with pytest.raises(FileError, match=r"line 2.*not utf-8"):
        read_rows(save_file(b"a|b\nc|\xff\n"), create_sp_template("a", "b"))


def test_gbk_trail_byte_is_not_a_separator(save_file, read_rows):
    assert read_rows(save_file("億|億".encode("gbk")), create_sp_template("a", "b", encoding="gbk")) == [
        {"a": "億", "b": "億"}
    ]


def test_blank_line_does_not_end_body(save_file, read_rows, tmp_path):
    template, path = create_sp_template("a", head=["totalCount||Long"]), save_file("2\nx\n\ny\n")
    files.merge([path], tmp_path / "merged.txt", template)

    assert read_rows(path, template) == [{"a": "x"}, {"a": "y"}]
    assert (tmp_path / "merged.txt").read_bytes() == b"2\r\nx\r\ny\r\n"
    assert files.validate(save_file("3\nx\n\ny\n"), template).mismatches == ["totalCount"]


@pytest.mark.parametrize(
    ("template", "content"),
    [
        (create_sp_template("a", tail=["end||default:END"]), "x\ny\n"),
        (create_sp_template("a", "b", tail=["end||default:END", "note"]), "x|1\ny|2\n"),
        (create_sp_template("a", "b", tail=["note"], lenient=True), "x|1\ny|2\n"),
        (create_fund_template("a||[8]", tail=["end||[8]"]), "12345678\n87654321\n"),
    ],
)
def test_last_row_is_not_parsed_as_missing_tail(template, content, save_file, read_rows):
    with pytest.raises(FileError, match=r"line 2.*does not end with a valid tail"):
        read_rows(save_file(content), template)


def test_fund_file_must_start_with_marker(save_file, read_rows):
    template, rest = create_fund_template("a||[1]", head=["mark||[8]"]), "\n001\na\n00000001\nx\n"
    assert read_rows(save_file("OFDCFDAT" + rest), template) == [{"a": "x"}]
    with pytest.raises(FileError, match="must start with 'OFDCFDAT'"):
        read_rows(save_file("OFDCFIDX" + rest), template)


@pytest.mark.parametrize(("edge", "line"), [("ends_with_separator", "x|123"), ("starts_with_separator", "ax|1")])
def test_edge_separators_are_verified(edge, line, save_file, read_rows):
    with pytest.raises(FileError, match=r"must (start|end) with '\|'"):
        read_rows(save_file(line), create_sp_template("a", "b||Long", **{edge: ["body"]}))


@pytest.mark.parametrize("separator", ["\t", "\x01"])
def test_edge_separators_work_with_control_characters(separator, encode_rows, save_file, read_rows):
    template = create_sp_template(
        "a", "b", separator=separator, starts_with_separator=["body"], ends_with_separator=["body"]
    )
    rows = [{"a": "x", "b": None}, {"a": None, "b": "y"}]
    content = encode_rows(template, rows)
    assert content == "|x||\r\n||y|\r\n".replace("|", separator).encode()
    assert read_rows(save_file(content), template) == rows


@pytest.mark.parametrize(
    ("template", "field"),
    [
        *[(create_sp_template("a||Date:yyyyMMdd"), field) for field in ("20230231", "20230101xyz", "２０２３0101")],
        *[(create_sp_template("a||Boolean"), field) for field in ("1", "Y", "yes")],
        *[(create_sp_template(f"a||{kind}"), "１２") for kind in ("Long", "BigDecimal", "DigitalChar", "Double")],
        *[(create_fund_template("a||BigDecimal|[6,2]"), field) for field in ("0012.5", "  1250", "+01250", "00-125")],
        (create_fund_template("a||Integer|[6,2]"), "000750"),
    ],
)
def test_field_is_parsed_strictly(template, field, save_file, read_rows):
    with pytest.raises(FileError, match="line 1, column 'a'"):
        read_rows(save_file(field), template)


@pytest.mark.parametrize(
    ("kind", "value"),
    [
        *[("Long", value) for value in ("abc", 1.0, True, Decimal("1.5"))],
        ("Integer", 2**31),
        ("BigDecimal", 0.1),
        ("Double", float("nan")),
        ("Boolean", 1),
        ("DigitalChar", "12a"),
        ("String", b"bytes"),
        ("Date:yyyyMMdd", 20240101),
    ],
)
def test_types_are_checked_on_write(kind, value, encode_rows):
    with pytest.raises(FileError, match="row 1, column 'a'"):
        encode_rows(create_sp_template(f"a||{kind}", "b"), [{"a": value, "b": "x"}])


@pytest.mark.parametrize(
    ("kind", "field", "total"),
    [
        ("Long", str(2**63 - 1), 3 * (2**63 - 1)),
        ("Double", "0.1", Decimal("0.3")),
        ("BigDecimal", "9" * 38, 3 * (10**38 - 1)),
        ("BigDecimal", "3" * 30 + "." + "3" * 30, Decimal("9" * 30 + "." + "9" * 30)),
    ],
)
def test_sums_are_exact(kind, field, total, save_file):
    template = create_sp_template(f"a||{kind}", head=["sum||BigDecimal"], sums=["sum|a"])
    assert files.validate(save_file("0\n" + f"{field}\n" * 3), template).summary["sum"] == total


@pytest.mark.parametrize(("content", "section"), [("9\nx|y\n1\n", "head"), ("1\nx|y\n9\n", "tail")])
def test_count_is_checked_in_head_and_tail(content, section, save_file):
    validation = files.validate(
        save_file(content), create_sp_template("a", "b", head=["totalCount||Long"], tail=["totalCount||Long"])
    )
    assert [(mismatch.section, mismatch.declared) for mismatch in validation.details] == [(section, 9)]


def test_empty_body_with_nonzero_count_is_mismatch(save_file):
    assert files.validate(save_file("5\n"), create_sp_template("a", head=["totalCount||Long"])).mismatches == [
        "totalCount"
    ]


def test_condition_beyond_short_row_tries_next_layout(save_file, read_rows):
    template = Template("SP", layouts=[Layout("long", ["a", "b", "c"], "c=z"), Layout("short", ["a"], "a=x")])
    assert read_rows(save_file("x"), template) == [{"a": "x", "_layout": "short"}]
    with pytest.raises(FileError, match="no layout"):
        read_rows(save_file("y"), template)


def test_row_keeps_its_layout(save_file, read_rows, encode_rows, tmp_path):
    template = Template("SP", layouts=[Layout("one", ["a", "b"], "a=1"), Layout("two", ["b", "a", "c"], "b=2")])
    content = b"2|1|\r\n1|2\r\n2|1|kept\r\n"
    with files.read(save_file(content), template) as reader, files.write(tmp_path / "copy", template) as writer:
        writer.write_batch(reader.table())

    assert (tmp_path / "copy").read_bytes() == content
    assert encode_rows(template, read_rows(save_file(content), template)) == content
    assert encode_rows(template, [{"a": "1", "b": "2", "c": "kept"}]) == b"2|1|kept\r\n"


def test_merge_verifies_declared_totals(save_file, tmp_path):
    with pytest.raises(FileError, match=r"wrong\.txt: The control totals are wrong"):
        files.merge(
            [save_file("7\nx\n", "wrong.txt")], tmp_path / "merged", create_sp_template("a", head=["totalCount||Long"])
        )
    assert not (tmp_path / "merged").exists()


@pytest.mark.parametrize("check", [True, False])
def test_merge_adds_missing_line_break_between_inputs(check, save_file, tmp_path):
    inputs = [save_file("1\r\nx", "first"), save_file("1\r\ny", "second")]
    files.merge(inputs, tmp_path / "merged", create_sp_template("a", head=["totalCount||Long"]), check=check)
    assert (tmp_path / "merged").read_bytes() == b"2\r\nx\r\ny\r\n"


@pytest.mark.parametrize(
    ("kind", "ordered"),
    [
        ("Long", ["-3", "2", "10", ""]),
        ("BigDecimal", ["2.5", "10", ""]),
        ("Date:ddMMyyyy", ["31122023", "01012024", ""]),
    ],
)
def test_sort_compares_typed_values_with_nulls_last(kind, ordered, save_file, tmp_path):
    path = save_file("".join(f"{key}|x\n" for key in reversed(ordered)))
    files.sort(path, path, create_sp_template(f"a||{kind}", "b"), by=["a"])
    assert path.read_text().split() == [f"{key}|x" for key in ordered]


def test_bom_is_skipped_and_unicode_line_separators_are_data(save_file, read_rows, encode_rows):
    rows = [{"a": "x\x85y", "b": "x\u2028y"}]
    assert (
        read_rows(
            save_file(b"\xef\xbb\xbf" + encode_rows(create_sp_template("a", "b"), rows)), create_sp_template("a", "b")
        )
        == rows
    )


def test_head_labels_are_compared_literally(save_file, encode_rows):
    template = Template("DE", head=["total|Total(yuan): net|Long"], body=["a"])
    with files.read(save_file(encode_rows(template, [{"a": "x"}], head={"total": 5})), template) as reader:
        assert reader.head == {"total": 5}


def test_duplicate_columns_and_misspelled_keys_are_rejected():
    with pytest.raises(files.TemplateError, match="2 columns named 'a'"):
        create_sp_template("a", "a||Long")
    with pytest.raises(files.TemplateError, match="Did you mean 'fileEncoding'"):
        Template.load({"protocol": "SP", "body": ["a"], "fileEncodng": "GBK"})
    with pytest.warns(UserWarning, match="'rowValidators' has no effect"):
        Template.load({"protocol": "SP", "body": ["a"], "rowValidators": ["com.example.Check"]})


def test_failed_write_leaves_only_old_file(save_file, write_file, tmp_path):
    path = save_file("old")
    with pytest.raises(FileError, match="row 10001"):
        write_file(create_sp_template("a||Long"), [{"a": 1}] * 10_000 + [{"a": "x"}], path.name)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


def test_null_numbers_are_written_as_zero(encode_rows):
    template = create_sp_template("a||Integer", "b||Long", "c||BigDecimal", "d||Double", "e")
    assert encode_rows(template, [dict.fromkeys("abcde")]) == b"0|0|0||\r\n"
