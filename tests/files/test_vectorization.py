"""Valid input stays on the vectorized path, and an irregular value sends only itself to the scalar path."""

import random
from collections import Counter
from decimal import Decimal

import pyarrow as pa
import pytest

from benchmarks import file_forms
from celeryflow import files
from celeryflow.files.codecs import Codec
from celeryflow.files.decoder import Decoder
from celeryflow.files.encoder import Encoder
from celeryflow.files.protocols import field_index

FORMS = file_forms.list_forms()


@pytest.fixture
def scalar_calls(monkeypatch):
    calls = Counter()

    def count_calls(owner, name):
        method = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *arguments: calls.update([name]) or method(*arguments))

    count_calls(Codec, "read_field")
    count_calls(Codec, "write_field")
    count_calls(Decoder, "_split_each_line")
    count_calls(Encoder, "_encode_each_row")
    return calls


@pytest.mark.parametrize("form", FORMS, ids=[form.name for form in FORMS])
def test_form_is_written_read_and_copied_without_scalar_path(form, scalar_calls, tmp_path):
    batch = form.edit_batch(file_forms.generate_chunk().slice(0, 6000))
    file_forms.create_input(tmp_path / "input", form, [batch])
    with (
        files.read(tmp_path / "input", form.template) as reader,
        files.write(tmp_path / "copy", form.template) as writer,
    ):
        writer.write_rows(reader)

    assert writer.summary == {"totalCount": 6000, "total": sum(batch["amount"].to_pylist())}
    assert scalar_calls.keys() <= {"read_field", "write_field"}
    assert scalar_calls.total() < 30


@pytest.mark.parametrize(
    ("attributes", "regular_value", "irregular_value"),
    [
        ("BigDecimal", Decimal("1.50"), 7),
        ("BigDecimal", Decimal("1.50"), Decimal("1E+3")),
        ("BigDecimal", Decimal("1.50"), Decimal("-0.00")),
        ("Double", 1.5, 1e20),
        ("Long", 1, "2"),
    ],
)
def test_irregular_value_alone_is_written_by_scalar_path(
    attributes, regular_value, irregular_value, scalar_calls, write_file, read_rows
):
    template = files.Template("SP", body=["key", f"value||{attributes}"])
    values = [regular_value] * 500 + [irregular_value] + [regular_value] * 500
    path = write_file(template, [{"key": "k", "value": value} for value in values])

    assert [row["value"] for row in read_rows(path, template)] == list(map(type(regular_value), values))
    assert scalar_calls == {"write_field": 1}


def test_rows_of_several_layouts_are_written_without_scalar_path(scalar_calls, write_file, read_rows):
    layouts = [files.Layout("one", ["a", "b||Long"], "a=x"), files.Layout("two", ["c", "a"], "a=y")]
    template = files.Template("SP", layouts=layouts)
    path = write_file(template, [{"a": "x", "b": 1}, {"a": "y", "c": "z"}] * 3)

    assert (path.read_text(), scalar_calls) == ("x|1\nz|y\n" * 3, {})
    with pytest.raises(files.FileError, match=r"row 1.*No layout"), files.write(path, template) as writer:
        writer.write_batch(pa.table({"a": ["y"], "c": ["x"]}))  # it would be read as layout one


@pytest.mark.parametrize("max_stray_quotes", [0, 32])
@pytest.mark.parametrize("seed", range(4))
def test_quote_handling_matches_scalar_parser(seed, max_stray_quotes, monkeypatch):
    monkeypatch.setattr(field_index, "_MAX_STRAY_QUOTES", max_stray_quotes)
    rng, protocol = random.Random(seed), files.Template("CSV", body=["a", "b"], has_header=False).create_protocol()
    fields = ["a", "", '5"', '5" x', 'a""b', ' "a"\t', '"a,b"', '"a""b"', '""', '"\r\n"', '""""', '" "', 'x "y"']
    for _ in range(150):
        lines = [",".join(rng.choices(fields, k=2)) + rng.choice(["\n", "\r\n", "\r"]) for _ in range(8)]
        block = "".join(["a,b\n", *lines]).encode()
        expected_rows = [protocol.split(line, "body") for line in protocol.list_row_lines(block)]
        (group,) = protocol.split_rows(block)
        prefix_size = rng.randrange(len(block))

        assert list(map(list, zip(*(texts.to_pylist() for texts in group.fields), strict=True))) == expected_rows
        assert (
            protocol.find_last_line_end(block[:prefix_size])
            == protocol._terminated_lines.match(block[:prefix_size]).end()
        )
