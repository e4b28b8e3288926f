"""Seeded random templates, rows and corruption."""

import json
import random
from contextlib import contextmanager
from dataclasses import asdict
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal

import pyarrow as pa
import pytest

from celeryflow import files
from celeryflow.files import external_sort
from celeryflow.files.arrays import FastPathUnsupported
from celeryflow.files.codecs import Codec
from celeryflow.files.codecs.number_formats import EXACT

SEEDS = range(80)
NUMBER_SETTINGS = [
    {},
    {},
    {"decimal_separator": ",", "grouping_separator": "."},
    {"grouping_separator": ",", "currency_symbol": "$"},
    {"decimal_separator": ",", "grouping_separator": " ", "currency_symbol": " 円"},
]


def generate_text(rng, alphabet):
    return "".join(rng.choices(alphabet, k=rng.randint(1, 5))).strip("\0 \t\r\n") or "x"


def generate_amount(rng, scale):
    return Decimal(rng.choice([0, -1, 7, rng.randint(-(10**9), 10**9), rng.randint(0, 10**22)])).scaleb(-scale, EXACT)


def generate_timestamp(rng):
    return datetime(1, 1, 1) + timedelta(
        days=rng.choice([0, 738_000, rng.randrange(3_652_059)]), seconds=rng.randrange(86400)
    )


def generate_file(rng):
    """A template, and rows that it can hold without change."""
    protocol = rng.choice(["DE", "SP", "CM", "FUND", "CSV", "CSV", "FIXED"])
    separator = rng.choice([",", ";", "\t"] if protocol == "CSV" else ["|", "|@|", "\t", "\x01", "。"])
    alphabet = "ab 0'=-@\0億測\u3000\"" + (',;\t\n\r"' if protocol == "CSV" else "")
    scale = rng.choice([0, 2, 8])
    encoding = rng.choice(["utf-8", "gbk", "gb18030", "utf-16", "iso2022_jp_2"])
    number_settings = rng.choice(NUMBER_SETTINGS)
    generators = {
        "String|[20]": lambda: generate_text(rng, alphabet),
        "DigitalChar|[6]": lambda: generate_text(rng, "0123456789"),
        "Integer|[13,2]": lambda: rng.choice([0, -(2**31), 2**31 - 1, rng.randint(-999, 999)]),
        "Long|[20]": lambda: rng.choice([-(2**63), 2**63 - 1, 5, rng.randint(-(10**12), 10**12)]),
        "BigDecimal|[34,8]": lambda: generate_amount(rng, rng.choice([0, 1, 2])),
        "BigDecimal|[8,2]": lambda: Decimal(rng.randint(-999_999, 999_999)).scaleb(-2),
        "Double|[22,6]": lambda: rng.choice([0.0, 3.0, 1e-4, -12345678.5, rng.randint(-9999, 9999) / 8]),
        "BigDecimal|[9,3]|overpunch": lambda: Decimal(rng.randint(-999_999, 999_999)).scaleb(-3),
        "BigDecimal|[9,2]|implied": lambda: Decimal(rng.randint(-999_999, 999_999)).scaleb(-2),
        "BigDecimal|[24]|implied:false": lambda: Decimal(rng.randint(-(10**9), 10**9)).scaleb(-rng.randrange(4)),
        "Date:d MMM yyyy h:mm a|[20]": lambda: generate_timestamp(rng).replace(second=0),
        "Date:MMMM dd yyyy|[17]": lambda: generate_timestamp(rng).date(),
        "Date:H:mm:ss.SSSSSS|[15]": lambda: generate_timestamp(rng).time().replace(microsecond=rng.randrange(10**6)),
        "Date:yyyy-MM-dd'T'HH:mmXXX|[22]": lambda: (
            datetime(2000, 1, 1, tzinfo=timezone(timedelta(minutes=rng.choice([0, 330, -480]))))
            + timedelta(minutes=rng.randrange(10**7))
        ),
        "Boolean|[5]": lambda: rng.random() < 0.5,
        "Date:yyyyMMdd|[8]": lambda: generate_timestamp(rng).date(),
        "Date:d/M/yy|[8]": lambda: date(1969, 1, 1) + timedelta(rng.randrange(36_000)),
        "Date:yyyy-MM-dd HH:mm:ss|[19]": lambda: generate_timestamp(rng),
        "Date:yyyy年MM月dd'T'HHmmss.SSS|[25]": lambda: generate_timestamp(rng).replace(
            microsecond=rng.randrange(1000) * 1000
        ),
        "Date:HHmmss|[6]": lambda: time(rng.randrange(24), rng.randrange(60), rng.randrange(60)),
    }
    specs = dict(enumerate(rng.choices(list(generators), k=rng.randint(0, 6))))
    section_settings = {
        "head": [
            "mark||[8]|default:OFDCFDAT",
            "sum||BigDecimal|[38,8]",
            *["totalCount||Long|[4]"] * (protocol != "FUND"),
        ],
        "tail": rng.choice([[], ["end||[8]|default:OFDCFEND"]]),
        "sums": ["sum|amount"],
        "starts_with_separator": rng.choice([[], ["head", "body"]]),
        "ends_with_separator": rng.choice([[], ["body", "tail"]]),
    }
    template = files.Template(
        protocol,
        body=[*(f"c{index}||{spec}" for index, spec in specs.items()), f"amount||BigDecimal|[34,{scale}]"],
        encoding=encoding,
        line_break=rng.choice(["\r\n", "\n", "\r"]),
        final_line_break=rng.random() < 0.7,
        separator=separator,
        **number_settings,
        **(rng.choice([{}, {"has_header": False}, section_settings]) if protocol == "CSV" else section_settings),
    )

    def generate_value(spec):
        written_as_zero = spec.startswith(("Integer", "Long", "BigDecimal", "Double")) and protocol != "CSV"
        return None if not written_as_zero and rng.random() < 0.2 else generators[spec]()

    return template, [
        {f"c{index}": generate_value(spec) for index, spec in specs.items()} | {"amount": generate_amount(rng, scale)}
        for _ in range(rng.choice([0, 1, 3, 30]))
    ]


@contextmanager
def disable_vectorization():
    """Leave only the scalar definition of each type and protocol."""

    def reject_input(*arguments):
        raise FastPathUnsupported

    def list_subclasses(root):
        return [root, *(member for child in root.__subclasses__() for member in list_subclasses(child))]

    with pytest.MonkeyPatch.context() as patch:
        for owner in list_subclasses(Codec) + list_subclasses(files.Protocol):
            for name in {"parse_array", "format_array", "format_list", "split_rows", "join_rows"} & vars(owner).keys():
                patch.setattr(owner, name, reject_input)
        yield


def read_rows_or_error(path, template, *, as_batches):
    rows = []
    try:
        with files.read(path, template) as reader:
            for item in reader.batches() if as_batches else reader:
                rows += item.to_pylist() if as_batches else [item]
    except files.FileError as error:
        return rows, str(error)
    return rows, reader.summary


@pytest.mark.parametrize("seed", SEEDS)
def test_written_rows_round_trip_through_every_path(seed, write_file, read_rows, tmp_path):
    template, rows = generate_file(random.Random(seed))
    path = write_file(template, rows)
    with disable_vectorization():
        scalar_path = write_file(template, rows, "scalar_path.txt")
    with files.read(path, template) as reader:
        table = reader.table()
    with files.write(tmp_path / "arrow.txt", template) as writer:
        writer.write_batch(table)

    assert read_rows(path, template) == rows
    assert path.read_bytes() == scalar_path.read_bytes()
    assert table.to_pylist() == rows
    assert read_rows(tmp_path / "arrow.txt", template) == rows


@pytest.mark.parametrize("seed", SEEDS)
def test_split_then_merge_is_lossless_at_any_size(seed, write_file, read_rows, tmp_path):
    rng = random.Random(seed)
    template, rows = generate_file(rng)
    path = write_file(template, rows[:12])
    for size in 1, rng.randint(2, 300), 10**6:
        slices = json.loads(json.dumps([asdict(file_slice) for file_slice in files.split(path, template, size=size)]))
        parts = [tmp_path / f"part{number}" for number in range(len(slices))]
        for file_slice, part in zip(slices, parts, strict=True):
            with files.write_part(part, template) as writer:
                writer.write_rows(read_rows(file_slice, template))
        for inputs in parts, slices:
            files.merge(inputs, tmp_path / "merged.txt", template)
            assert (tmp_path / "merged.txt").read_bytes() == path.read_bytes()


CORRUPTIONS = [
    *(bytes([byte]) for byte in b"0 9-+.,|\"'eEx()$}A:\t\r\n\0\x1f\x83\xff_T"),
    *(
        b"",
        b"0x",
        b"\r\n\r\n",
        b"\n \n",
        b"\xef\xbb\xbf",
        "１".encode(),
        b"0000",
        b"99",
        b"1e3",
        b"TRUE",
        b"nan",
        b'""',
    ),
]


@pytest.mark.parametrize("seed", SEEDS)
def test_vectorized_and_scalar_paths_agree_on_corrupt_files(seed, write_file, save_file):
    rng = random.Random(seed)
    template, rows = generate_file(rng)
    clean = write_file(template, rows[:6]).read_bytes()
    with files.read(save_file(clean), template) as reader:
        body_start = reader.start
    for _ in range(15):
        offset = rng.randint(rng.choice([0, body_start, body_start, body_start]), len(clean))
        path = save_file(clean[:offset] + rng.choice(CORRUPTIONS) + clean[offset + rng.choice([0, 1, 1, 2]) :])
        with disable_vectorization():
            expected = read_rows_or_error(path, template, as_batches=False)

        assert read_rows_or_error(path, template, as_batches=False) == expected
        assert read_rows_or_error(path, template, as_batches=True) == expected


@pytest.mark.parametrize("settings", NUMBER_SETTINGS[1:4], ids=["plain", "comma", "currency"])
@pytest.mark.parametrize(
    "attributes",
    [
        *("Long", "Integer|[5,1]|implied", "BigDecimal", "BigDecimal|[9,2]", "BigDecimal|[9,2]|overpunch"),
        *("Double", "Date:HHmm", "Date:H.m"),
    ],
)
def test_vectorized_and_scalar_parsers_agree_on_random_fields(attributes, settings):
    rng = random.Random(attributes)
    template = files.Template("SP", body=[f"a||{attributes}"], **settings)
    alphabet = [*"0011259..,-+eE ()$}J", "000", "250"]
    for _ in range(500):
        field = "".join(rng.choices(alphabet, k=rng.randint(1, 5)))
        codec = template.create_protocol().create_codec(template.body[0])
        try:
            expected = [codec.read_field(field)]
        except files.FileError:
            with pytest.raises(files.FileError):
                codec.read_column(pa.array([field]))
        else:
            assert codec.read_column(pa.array([field]))[1].to_pylist() == expected, field


@pytest.fixture
def small_runs(monkeypatch):
    monkeypatch.setattr(external_sort, "RUN_SIZE", 1)
    monkeypatch.setattr(external_sort, "PAGE_SIZE", 200)
    monkeypatch.setattr(external_sort, "FAN_IN", 3)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_external_sort_matches_sorted(seed, write_file, read_rows, tmp_path, small_runs):
    rng = random.Random(seed)
    template, rows = generate_file(rng)
    rows += rows[:4]
    key, descending = rng.choice(template.body).name, rng.random() < 0.5
    inputs = [write_file(template, rows[start::7], f"input{start}") for start in range(7)]

    files.sort(inputs, tmp_path / "sorted.txt", template, by=key, descending=descending)

    result = read_rows(tmp_path / "sorted.txt", template)
    keys = sorted((row[key] for row in rows if row[key] is not None), reverse=descending)
    assert [row[key] for row in result] == keys + [None] * (len(rows) - len(keys))
    assert all(result.count(row) == rows.count(row) for row in rows)


@pytest.mark.parametrize("seed", SEEDS[::2])
def test_compare_reports_every_row_once(seed, write_file, small_runs):
    rng = random.Random(seed)
    template, rows = generate_file(rng)
    left, right = (rng.choices(rows, k=rng.randint(0, 2 * len(rows))) for _ in range(2))
    key = template.body[0].name

    result = files.compare(write_file(template, left, "left"), write_file(template, right, "right"), template, on=[key])

    only_left, only_right = list(left), []
    for row in right:
        only_left.remove(row) if row in only_left else only_right.append(row)
    assert result.matched == len(left) - len(only_left)
    for actual, expected in [
        ([*result.missing, *(item.left for item in result.differing)], only_left),
        ([*result.extra, *(item.right for item in result.differing)], only_right),
    ]:
        assert len(actual) == len(expected)
        assert all(actual.count(row) == expected.count(row) for row in expected)
    assert not {row[key] for row in result.missing} & {row[key] for row in result.extra}
    assert all(item.left[key] == item.right[key] and item.columns for item in result.differing)


@pytest.mark.parametrize("seed", SEEDS)
def test_vectorized_and_scalar_paths_agree_on_layouts(seed, write_file, save_file):
    rng = random.Random(seed)
    specs = ["code||[2]", "note||[6]", "units||Long|[4]"]
    conditions = ["code=a", "code(0,1)=b", "code=a|units=7", ""]
    layouts = [
        files.Layout(
            f"layout{index}", rng.sample(specs, 3) if "units" in condition else rng.sample(specs[:2], 2), condition
        )
        for index, condition in enumerate(rng.sample(conditions, 3))
    ]
    template = files.Template(
        rng.choice(["SP", "FIXED"]),
        layouts=layouts,
        lenient=rng.random() < 0.4,
        encoding=rng.choice(["utf-8", "gbk", "utf-16"]),
        ends_with_separator=rng.choice([[], ["body"]]),
    )

    def write_or_describe_error(rows):
        try:
            return write_file(template, rows).read_bytes()
        except files.FileError as error:
            return str(error)

    for _ in range(6):
        rows = [
            {"code": rng.choice(["a", "b", "bc"]), "note": rng.choice(["a", "b測", None, "z"])}
            | rng.choice([{}, {}, {}, {"units": 7, "code": "a"}])
            for _ in range(rng.randint(1, 4))
        ]
        content = write_or_describe_error(rows)
        with disable_vectorization():
            assert write_or_describe_error(rows) == content
        if isinstance(content, bytes):
            offset = rng.randrange(len(content))
            path = save_file(content[:offset] + rng.choice(CORRUPTIONS) + content[offset + rng.randrange(3) :])
            with disable_vectorization():
                expected = read_rows_or_error(path, template, as_batches=False)
            assert read_rows_or_error(path, template, as_batches=False) == expected
