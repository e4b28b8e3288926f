"""A sharded ledger on real processes, under faults (`python -m tests.chaos`) or for long (`tests.chaos.soak`)."""
