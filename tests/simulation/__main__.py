"""Run seeds, and exit with status 1 if any violates an invariant."""

import argparse
import math
import multiprocessing
import os
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack, closing
from functools import cache, partial
from itertools import batched

from tests.harness import Postgres
from tests.simulation.case import run_seed
from tests.simulation.deployments import run_deployment_seed
from tests.simulation.ports import FaultyDatabase

_CASES = {"faults": run_seed, "deployments": run_deployment_seed}


def run_seeds(options, seeds):
    """Return the number of seeds that failed, and the counts of the injected faults."""
    failure_count, injected_counts = 0, Counter()
    with ExitStack() as stack:

        @cache
        def get_database(uses_postgres):
            if uses_postgres:
                url = stack.enter_context(Postgres()).create_database()
            else:
                url = f"sqlite:///{stack.enter_context(tempfile.TemporaryDirectory())}/flows.db"
            return stack.enter_context(closing(FaultyDatabase(url)))

        for seed_count, seed in enumerate(seeds, 1):
            database = get_database(bool(options.postgres_every) and seed % options.postgres_every == 0)
            cases = [run_case(database, seed) for name, run_case in _CASES.items() if options.only in (None, name)]
            for case in cases:
                injected_counts += case.faults.injected_counts
                if options.replay is not None:
                    print(case.format_trace())
            if violations := [violation for case in cases for violation in case.violations]:
                failure_count += 1
                print(f"Seed {seed}: {violations[0]}", flush=True)
            if seed_count % 500 == 0:
                print(f"Seeds {seeds[0]:,} to {seed:,}: {failure_count} failed", flush=True)
    return failure_count, injected_counts


def main():
    parser = argparse.ArgumentParser("python -m tests.simulation", description=__doc__)
    parser.add_argument("--seeds", type=int, default=300, help="the number of seeds to run")
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--jobs", type=int, default=os.process_cpu_count(), help="the number of processes")
    parser.add_argument("--postgres-every", type=int, default=50, metavar="N", help="0 runs all seeds on SQLite")
    parser.add_argument("--replay", type=int, metavar="SEED", help="run only this seed, and print its trace")
    parser.add_argument("--only", choices=_CASES, help="run only this one of each seed's two cases")
    options = parser.parse_args()
    if min(options.seeds, options.jobs) < 1:
        parser.error("--seeds and --jobs must be at least 1")
    seeds = range(options.first, options.first + options.seeds) if options.replay is None else [options.replay]
    batches, started_at = list(batched(seeds, math.ceil(len(seeds) / options.jobs), strict=False)), time.monotonic()
    with ProcessPoolExecutor(len(batches), multiprocessing.get_context("fork")) as executor:
        failure_counts, batch_counts = zip(*executor.map(partial(run_seeds, options), batches), strict=True)
    failure_count, injected_counts = sum(failure_counts), sum(batch_counts, Counter())
    for (point, fault), count in sorted(injected_counts.items()):
        print(f"{count:9,}  {point}: {fault}")
    elapsed = time.monotonic() - started_at
    print(f"{len(seeds):,} seeds, {injected_counts.total():,} faults, {failure_count} failed, in {elapsed:.0f} s")
    return bool(failure_count)


if __name__ == "__main__":
    sys.exit(main())
