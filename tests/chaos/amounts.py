"""What the ledger posts, in cents. The flows and the audit both start from these."""

import zlib

ACCOUNT_COUNT = 24
FEE_COUNT = 60
HOP_COUNT = 10


def compute_cents(*parts: object) -> int:
    return zlib.crc32(repr(parts).encode()) % 200_000 - 100_000
