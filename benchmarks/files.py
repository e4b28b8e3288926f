"""Batch files: every form against the clean one, then DE (UTF-8) and FUND (GBK) against a csv-and-Decimal loop.

Times are process CPU time, the best of three runs. Every result is checked against the generated data.
"""

import csv
import filecmp
import multiprocessing
import os
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from datetime import date, datetime
from decimal import Decimal
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from benchmarks.cpu_time import check_result, measure_alternately, measure_seconds
from benchmarks.figures import Figure, get_peak_megabytes
from benchmarks.file_forms import compare_forms
from celeryflow import files

BODY = [
    "serial|Serial|[16]|required",
    "account|Account|DigitalChar|[12]",
    "name|Name|[16]",
    "applied|Applied|Date:yyyy-MM-dd HH:mm:ss|[19]",
    "settled|Settled|Date:yyyyMMdd|[8]",
    "amount|Amount|BigDecimal|[16,2]",
    "price|Price|BigDecimal|[8,4]",
    "days|Days|Integer|[5]",
    "units|Units|Long|[12]",
    "confirmed|Confirmed|Boolean|[5]",
]
TOTAL = "totalAmount|Total|BigDecimal|[24,2]"
SUMS = ["totalAmount|amount"]
TEMPLATES = {
    "DE (UTF-8)": files.Template("DE", head=["totalCount|Count|Long", TOTAL], body=BODY, sums=SUMS),
    "FUND (GBK)": files.Template(
        "FUND", head=["mark||[8]", TOTAL], body=BODY, tail=["end||[8]"], sums=SUMS, encoding="GBK"
    ),
}
NAMES = [spec.partition("|")[0] for spec in BODY]
CHUNK_ROWS = 100_000
PART_COUNT = 8


def generate_batches(start: int, stop: int) -> Iterator[pa.RecordBatch]:
    """Seeded rows with Chinese names, negative amounts, and a tenth of four columns null."""
    for first in range(start, stop, CHUNK_ROWS):
        yield _generate_chunk(first, min(CHUNK_ROWS, stop - first))


def _generate_chunk(first: int, count: int) -> pa.RecordBatch:
    random = np.random.default_rng(first)

    def generate_integers(low: int, high: int, null_fraction: float = 0) -> pa.Array:
        return pa.array(random.integers(low, high, count), mask=random.random(count) < null_fraction)

    def generate_decimals(low: int, high: int, scale: int) -> pa.Array:
        return generate_integers(low, high).cast(pa.decimal128(38, 0)).view(pa.decimal128(38, scale))

    words = pa.array(["华夏成长", "易方达", "Bond fund", "南方稳健", "嘉实"]).take(generate_integers(0, 5, 0.1))
    columns = [
        pc.binary_join_element_wise("TX", pa.array(np.arange(first, first + count)).cast(pa.string()), ""),
        generate_integers(10**11, 10**12).cast(pa.string()),
        pc.binary_join_element_wise(words, generate_integers(0, 10**6).cast(pa.string()), ""),
        generate_integers(1_600_000_000, 1_700_000_000, 0.1).cast(pa.timestamp("s")),
        generate_integers(19_000, 20_000, 0.1).cast(pa.int32()).cast(pa.date32()),
        generate_decimals(-(10**6), 10**9, 2),
        generate_decimals(1, 10**6, 4),
        generate_integers(0, 3650),
        generate_integers(0, 10**10),
        generate_integers(0, 2, 0.1).cast(pa.bool_()),
    ]
    return pa.RecordBatch.from_arrays(columns, NAMES)


def write_with_loop(path: Path, encoding: str, chunks: list[list[dict[str, Any]]]) -> Decimal:
    total = Decimal(0)
    with path.open("w", encoding=encoding, newline="") as file:
        writer = csv.writer(file, delimiter="|")
        for rows in chunks:
            for row in rows:
                applied, settled, confirmed = row["applied"], row["settled"], row["confirmed"]
                total += row["amount"]
                writer.writerow(
                    (
                        *(row["serial"], row["account"], row["name"]),
                        *(applied and applied.isoformat(" "), settled and settled.isoformat().replace("-", "")),
                        *(row["amount"], row["price"], row["days"], row["units"]),
                        None if confirmed is None else "true" if confirmed else "false",
                    )
                )
    return total


def read_with_loop(path: Path, encoding: str) -> Decimal:
    total = Decimal(0)
    with path.open(encoding=encoding, newline="") as file:
        for serial, account, name, applied, settled, amount, price, days, units, flag in csv.reader(
            file, delimiter="|"
        ):
            row: dict[str, Any] = {
                "serial": serial,
                "account": account,
                "name": name or None,
                "applied": datetime.fromisoformat(applied) if applied else None,
                "settled": date.fromisoformat(settled) if settled else None,
                "amount": Decimal(amount),
                "price": Decimal(price),
                "days": int(days),
                "units": int(units),
                "confirmed": flag == "true" if flag else None,
            }
            total += row["amount"]
    return total


def write_batches(writer: files.Writer, batches: Any) -> object:
    with writer:
        for batch in batches:
            writer.write_batch(batch)
    return writer.summary["totalAmount"]


def write_rows(path: Path, template: files.Template, chunks: list[list[dict[str, Any]]]) -> object:
    with files.write(path, template) as writer:
        for rows in chunks:
            for row in rows:
                writer.write(row)
    return writer.summary["totalAmount"]


def read_batches(path: Path, template: files.Template) -> object:
    with files.read(path, template) as reader:
        return sum(pc.sum(batch["amount"]).as_py() for batch in reader.batches())


def read_rows(path: Path, template: files.Template) -> Decimal:
    total = Decimal(0)
    with files.read(path, template) as reader:
        for row in reader:
            total += row["amount"]
    return total


def validate_file(path: Path, template: files.Template) -> object:
    return files.validate(path, template).raise_if_invalid().summary["totalAmount"]


def compare_speeds(name: str, row_count: int, repeat: int, directory: Path) -> Iterator[Figure]:
    template = TEMPLATES[name]
    # One chunk is reused: millions of dicts at once would measure the memory, not the loops.
    batch = next(generate_batches(0, min(row_count, CHUNK_ROWS)))
    batches = [batch.slice(0, row_count - first) for first in range(0, row_count, len(batch))]
    dicts = batch.to_pylist()
    chunks = [dicts[: len(chunk_batch)] for chunk_batch in batches]
    total = sum(row["amount"] for chunk in chunks for row in chunk)
    plain, rows_path, batches_path = directory / "plain.txt", directory / "rows.txt", directory / "batches.txt"
    steps: dict[str, Callable[[], object]] = {
        "write, plain loop": lambda: write_with_loop(plain, template.encoding, chunks),
        "write, rows": lambda: write_rows(rows_path, template, chunks),
        "write, Arrow": lambda: write_batches(files.write(batches_path, template), batches),
        "read, plain loop": lambda: read_with_loop(plain, template.encoding),
        "read, rows": lambda: read_rows(batches_path, template),
        "read, Arrow": lambda: read_batches(batches_path, template),
        "validate": lambda: validate_file(batches_path, template),
    }
    loop_seconds = 0.0
    for step, work in steps.items():
        (cpu_seconds,) = measure_alternately([work], total, repeat)
        loop_seconds = cpu_seconds if step.endswith("loop") else loop_seconds
        target = "" if step.endswith("loop") else "1x" if step.endswith("rows") else "4x"
        yield Figure(
            f"{name}, {row_count:,} rows: {step}",
            row_count / cpu_seconds,
            f"rows/s ({loop_seconds / cpu_seconds:.1f}x the loop)",
            target,
        )
    check_result(filecmp.cmp(rows_path, batches_path, shallow=False), True)
    with files.read(batches_path, template) as reader:
        check_result([next(reader) for _ in dicts], dicts)


def run_step(step: str, name: str, row_count: int, directory: Path) -> tuple[float, float, float]:
    """One step in a process of its own: its CPU seconds, elapsed seconds and peak memory in MB."""
    template = TEMPLATES[name]
    parts = [directory / f"part{number}" for number in range(PART_COUNT)]
    merged_path, output_path = directory / "merged.txt", directory / "output.txt"

    def write_parts() -> object:
        for number, part in enumerate(parts):
            write_batches(
                files.write_part(part, template),
                generate_batches(row_count * number // PART_COUNT, row_count * (number + 1) // PART_COUNT),
            )
        return None

    def run_cat() -> object:
        with output_path.open("wb") as output:
            subprocess.run(["cat", *parts], stdout=output, check=True)
            os.fsync(output.fileno())  # as merge does
        return None

    def sort_file() -> object:
        for part in parts:
            part.unlink()
        return files.sort(merged_path, output_path, template, by="account")["totalAmount"]

    boundaries = [row_count * number // PART_COUNT for number in range(PART_COUNT + 1)]
    total = sum(
        pc.sum(batch["amount"]).as_py() for row_range in pairwise(boundaries) for batch in generate_batches(*row_range)
    )
    steps: dict[str, tuple[Callable[[], object], object]] = {
        "generate and write": (write_parts, None),
        "cat": (run_cat, None),
        "merge": (lambda: files.merge(parts, merged_path, template)["totalAmount"], total),
        "read, Arrow": (lambda: read_batches(merged_path, template), total),
        "read, rows": (lambda: read_rows(merged_path, template), total),
        "validate": (lambda: validate_file(merged_path, template), total),
        "sort": (sort_file, total),
        "compare": (lambda: files.compare(merged_path, output_path, template, on="serial").matched, row_count),
    }
    # A copy's time is spent in the kernel and varies with the page cache, so the best of three counts.
    copy_path, measurements = {"cat": output_path, "merge": merged_path}.get(step), []
    for _ in range(3 if copy_path else 1):
        if copy_path:
            copy_path.unlink(missing_ok=True)
        measurements.append(measure_seconds(*steps[step]))
    cpu_seconds, elapsed_seconds = map(min, zip(*measurements, strict=True))
    if step == "cat":
        output_path.unlink()
    return cpu_seconds, elapsed_seconds, get_peak_megabytes(os.getpid())


def compare_sizes(name: str, row_count: int, directory: Path) -> Iterator[Figure]:
    steps = ["generate and write", "cat", "merge", "read, Arrow", "read, rows", "validate", "sort", "compare"]
    results = {}
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for size in row_count, 10 * row_count:
            with tempfile.TemporaryDirectory(dir=directory) as step_directory:
                for step in steps:
                    results[step, size] = pool.submit(run_step, step, name, size, Path(step_directory)).result()
    for step in steps:
        small_seconds, (cpu_seconds, _, memory) = results[step, row_count][0], results[step, 10 * row_count]
        growth = f"s ({cpu_seconds / small_seconds:.1f}x the time of a tenth, {memory:.0f} MB)"
        yield Figure(f"{name}, {10 * row_count:,} rows: {step}", cpu_seconds, growth, "10x, 400 MB")
    merge, cat = results["merge", 10 * row_count], results["cat", 10 * row_count]
    yield Figure(f"{name}: merge, elapsed", merge[1] / cat[1], "x the time of cat", "1.5x")


def run_suite(postgres: object, redis: object, quick: bool) -> Iterator[Figure]:
    """The full size needs 15 GB of disk."""
    row_count, repeat = (20_000, 1) if quick else (2_000_000, 3)
    with tempfile.TemporaryDirectory() as directory:
        yield from compare_forms(row_count, repeat, Path(directory))
    for name in TEMPLATES:
        with tempfile.TemporaryDirectory() as directory:
            yield from compare_speeds(name, row_count, repeat, Path(directory))
        with tempfile.TemporaryDirectory() as directory:
            yield from compare_sizes(name, row_count, Path(directory))
