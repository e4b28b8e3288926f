"""The configurable settings of an installation, and the fixed limits."""

from collections.abc import Mapping
from dataclasses import dataclass, field

MAX_NODES = 10_000
MAX_SHARDS = 1_000_000
MAX_LANES = 1_000
MAX_NAME_LENGTH = 100
MAX_KEY_LENGTH = 250
MAX_PARTITIONS = 100_000
MAX_NEEDED_RUNS = 200_000
MAX_PRIORITY = 1_000
MAX_LOST_ATTEMPTS = 3
DEFAULT_MAX_VALUE_SIZE = 1 << 20
EMBEDDED_DATABASE = "sqlite:///celeryflow.db"


@dataclass(frozen=True)
class Settings:
    lease: float = 30.0
    tick: float = 5.0
    max_value_size: int = DEFAULT_MAX_VALUE_SIZE
    keep: float | None = None
    limits: Mapping[str, int] = field(default_factory=dict)
    site_fallbacks: Mapping[str, str] = field(default_factory=dict)
