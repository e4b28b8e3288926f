"""The same five columns in every form of file, against the clean form and against polars and pyarrow on one thread."""

import csv
import json
import os
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
from click.testing import CliRunner
lazy import polars

from benchmarks.cpu_time import measure_alternately
from benchmarks.figures import Figure
from celeryflow import files
from celeryflow.cli.commands.files import file_group

os.environ["POLARS_MAX_THREADS"] = "1"
CHUNK_ROWS = 50_000
COLUMNS = {
    "kind": "kind||[1]",
    "id": "id||Long|[10]",
    "name": "name||[16]",
    "booked": "booked||Date:yyyy-MM-dd HH:mm:ss|[19]",
    "amount": "amount||BigDecimal|[12,2]",
}
TOTALS = {"tail": ["end||[1]|default:T", "total||BigDecimal|[20,2]"], "sums": ["total|amount"]}
SCHEMA = pa.schema(
    zip(COLUMNS, [pa.string(), pa.int64(), pa.string(), pa.timestamp("s"), pa.decimal128(38, 2)], strict=True)
)


@dataclass(frozen=True)
class Form:
    """`edit_line(index, line)` changes the written body into one that only a partner would write."""

    name: str
    template: files.Template
    edit_line: Callable[[int, str], str] | None = None
    edit_batch: Callable[[pa.RecordBatch], pa.RecordBatch] = lambda batch: batch


def create_template(protocol: str, columns: dict[str, str] | None = None, **settings: object) -> files.Template:
    return files.Template(protocol, body=list((COLUMNS | (columns or {})).values()), **(TOTALS | settings))


def create_layouts_template(protocol: str) -> files.Template:
    columns = list(COLUMNS.values())
    layouts = [files.Layout(kind, columns[:2] + columns[2 + (kind == "C") :], f"kind={kind}") for kind in "ABC"]
    return files.Template(protocol, layouts=layouts, **TOTALS)


def create_date_template(pattern: str) -> files.Template:
    return create_template("CSV", {"booked": f"booked||Date:{pattern}"})


def replace_column(name: str, compute: Callable[[pa.RecordBatch], pa.Array], batch: pa.RecordBatch) -> pa.RecordBatch:
    return batch.set_column(batch.schema.get_field_index(name), name, compute(batch))


def replace_amount(line: str, edit_amount: Callable[[str], str]) -> str:
    start, _, amount = line.rpartition(",")
    return f"{start},{edit_amount(amount)}"


def quote_fields(line: str, suffix: str = "") -> str:
    return ",".join(f'"{field}"{suffix}' for field in next(csv.reader([line])))


def list_forms() -> list[Form]:
    clean = create_template("CSV")
    remove_names = partial(
        replace_column, "name", lambda batch: pc.if_else(pc.equal(batch["kind"], "C"), None, batch["name"])
    )
    add_zone = partial(replace_column, "booked", lambda batch: batch["booked"].cast(pa.timestamp("s", "+05:30")))

    def replace_in_names(text: str) -> Callable[[pa.RecordBatch], pa.RecordBatch]:
        return partial(replace_column, "name", lambda batch: pc.replace_substring(batch["name"], " ", text))

    def edit_amounts(edit_amount: Callable[[str], str], interval: int = 1) -> Callable[[int, str], str]:
        return lambda index, line: line if index % interval else replace_amount(line, edit_amount)

    return [
        Form("clean CSV", clean),
        Form("SP", create_template("SP")),
        Form("SP with the separator |@|", create_template("SP", separator="|@|")),
        Form("SP with three layouts", create_layouts_template("SP"), edit_batch=remove_names),
        Form("every field quoted", clean, lambda _, line: quote_fields(line)),
        Form("a tab after each closing quote", clean, lambda _, line: quote_fields(line, "\t")),
        Form("a quoted comma in each row", clean, edit_batch=replace_in_names(", ")),
        Form("a doubled quote in each row", clean, edit_batch=replace_in_names('"')),
        Form(
            "a stray quote in 5,000 rows",
            clean,
            lambda index, line: line if index % 5000 else line.replace(" ", '"', 1),
        ),
        Form(
            "every field quoted, and a stray quote in 5,000 rows",
            clean,
            lambda index, line: quote_fields(line) if index % 5000 else line.replace(" ", '"', 1),
        ),
        Form("trailing commas", clean, lambda _, line: f"{line},,"),
        Form("an empty row in 5,000", clean, lambda index, line: line if index % 5000 else f",,,,\r\n{line}"),
        Form("+10.00", clean, edit_amounts(lambda amount: amount if amount[0] == "-" else f"+{amount}")),
        Form("(10.00)", clean, edit_amounts(lambda amount: f"({amount[1:]})" if amount[0] == "-" else amount)),
        Form("an exponent in 5,000 rows", clean, edit_amounts(lambda amount: f"{amount}e0", 5000)),
        Form("1.250,50", create_template("CSV", separator=";", decimal_separator=",", grouping_separator=".")),
        Form("$1,250.50", create_template("CSV", grouping_separator=",", currency_symbol="$")),
        Form("implied decimals", create_template("CSV", {"amount": f"{COLUMNS['amount']}|implied"})),
        Form("unpadded dates and times", create_date_template("M/d/yyyy H:mm:ss")),
        Form("month names and AM/PM", create_date_template("dd-MMM-yyyy hh:mm:ss a")),
        Form("microseconds and offsets", create_date_template("yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXX"), edit_batch=add_zone),
        Form("UTF-16", create_template("CSV", encoding="UTF-16")),
        Form("FIXED", create_template("FIXED")),
        Form("FIXED with three layouts", create_layouts_template("FIXED"), edit_batch=remove_names),
        Form(
            "FIXED in EBCDIC with overpunch, without line breaks",
            create_template(
                "FIXED",
                {"amount": f"{COLUMNS['amount']}|overpunch"},
                encoding="cp037",
                line_break="",
                tail=[*TOTALS["tail"], "filler||[37]"],
            ),
        ),
    ]


def generate_chunk() -> pa.RecordBatch:
    generator = np.random.default_rng(0)

    def generate_integers(low: int, high: int) -> pa.Array:
        return pa.array(generator.integers(low, high, CHUNK_ROWS))

    columns = [
        pa.array(list("ABC")).take(generate_integers(0, 3)),
        generate_integers(10**6, 10**8),
        pc.binary_join_element_wise("Payee", generate_integers(0, 10**6).cast(pa.string()), " "),
        generate_integers(1_600_000_000, 1_700_000_000).cast(pa.timestamp("s")),
        generate_integers(-(10**6), 10**7).cast(pa.decimal128(38, 0)).view(pa.decimal128(38, 2)),
    ]
    return pa.RecordBatch.from_arrays(columns, schema=SCHEMA)


def write_batches(path: Path, template: files.Template, batches: list[pa.RecordBatch]) -> object:
    with files.write(path, template) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return writer.summary["total"]


def create_input(path: Path, form: Form, batches: list[pa.RecordBatch]) -> None:
    write_batches(path, form.template, batches)
    if form.edit_line:
        header, *lines, tail = path.read_text().splitlines()
        chunk = [form.edit_line(index, line) for index, line in enumerate(lines[:CHUNK_ROWS])]
        path.write_text("\r\n".join([header, *chunk * len(batches), tail, ""]), newline="")


def validate_file(path: Path, template: files.Template) -> object:
    return files.validate(path, template).raise_if_invalid().summary["total"]


def read_with_polars(path: Path) -> object:
    return polars.read_csv(path, schema=polars.from_arrow(SCHEMA.empty_table()).schema)["amount"].sum()


def read_with_pyarrow(path: Path) -> object:
    options = pyarrow.csv.ReadOptions(use_threads=False), None, pyarrow.csv.ConvertOptions(column_types=SCHEMA)
    return sum(pc.sum(batch["amount"]).as_py() for batch in pyarrow.csv.open_csv(path, *options))


def write_with_pyarrow(path: Path, batches: list[pa.RecordBatch]) -> object:
    with pyarrow.csv.CSVWriter(path, SCHEMA) as writer:
        for batch in batches:
            writer.write_batch(batch)
    return sum(pc.sum(batch["amount"]).as_py() for batch in batches)


def write_with_polars(path: Path, batches: list[pa.RecordBatch]) -> object:
    frame = polars.from_arrow(pa.Table.from_batches(batches), rechunk=False)
    frame.write_csv(path, datetime_format="%Y-%m-%d %H:%M:%S")
    return frame["amount"].sum()


def convert_file(path: Path, output_path: Path) -> object:
    template = {"body": list(COLUMNS.values()), "tail": TOTALS["tail"], "summaryColumnPairs": TOTALS["sums"]}
    for protocol in "CSV", "SP":
        path.with_name(protocol).write_text(json.dumps({"protocol": protocol, **template}))
    arguments = [path, "-t", path.with_name("CSV"), "--to", path.with_name("SP"), "-o", output_path, "--json"]
    result = CliRunner().invoke(file_group, ["convert", *map(str, arguments)], catch_exceptions=False)
    return Decimal(json.loads(result.output)["summary"]["total"])


def compare_forms(row_count: int, repeat: int, directory: Path, name_filter: str = "") -> Iterator[Figure]:
    """Each ratio is between measurements that alternate, so that a drift of the machine's speed affects both."""
    chunk, chunk_count = generate_chunk(), max(row_count // CHUNK_ROWS, 1)
    total = pc.sum(chunk["amount"]).as_py() * chunk_count
    clean, *forms = list_forms()
    clean_path, path, output_path = directory / "clean.csv", directory / "input", directory / "output"
    create_input(clean_path, clean, [chunk] * chunk_count)
    validate_clean = partial(validate_file, clean_path, clean.template)
    write_clean = partial(write_batches, output_path, clean.template, [chunk] * chunk_count)

    def compare(name: str, work: Callable[[], object], references: dict[str, Callable[[], object]]) -> Figure:
        seconds, *reference_seconds = measure_alternately([work, *references.values()], total, repeat)
        ratios = (f"{seconds / other:.2f}x {label}" for label, other in zip(references, reference_seconds, strict=True))
        return Figure(f"{chunk_count * CHUNK_ROWS:,} rows: {name}", seconds, f"s ({', '.join(ratios)})", "2x")

    def compare_with_libraries(form: Form, input_path: Path) -> Figure:
        content = input_path.read_bytes()
        output_path.write_bytes(content[: content.rindex(b"T,")])  # they cannot read a tail
        references = {
            "polars": partial(read_with_polars, output_path),
            "pyarrow": partial(read_with_pyarrow, output_path),
        }
        return compare(f"validate, {form.name}", partial(validate_file, input_path, form.template), references)

    yield compare_with_libraries(clean, clean_path)
    writers = {"polars": write_with_polars, "pyarrow": write_with_pyarrow}
    yield compare(
        "write, clean CSV",
        write_clean,
        {name: partial(write, output_path, [chunk] * chunk_count) for name, write in writers.items()},
    )
    yield compare(
        "file convert",
        partial(convert_file, clean_path, output_path),
        {"validate and write": lambda: validate_clean() and write_clean()},
    )
    for form in (form for form in forms if name_filter in form.name):
        batches = [form.edit_batch(chunk)] * chunk_count
        create_input(path, form, batches)
        yield compare(f"validate, {form.name}", partial(validate_file, path, form.template), {"clean": validate_clean})
        if form.name == "every field quoted":
            yield compare_with_libraries(form, path)
        if not form.edit_line:
            yield compare(
                f"write, {form.name}",
                partial(write_batches, output_path, form.template, batches),
                {"clean": write_clean},
            )
