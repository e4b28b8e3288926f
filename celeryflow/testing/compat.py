"""Every use of a private API of Django. Each has a contract test."""

from typing import Any


def is_outside_application_transaction(connection: Any) -> bool:
    """Return True if every open atomic block is one that a TestCase wraps around its test."""
    return all(block._from_testcase for block in connection.atomic_blocks)
