"""The measurements that a benchmark reports."""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Figure:
    label: str
    value: float
    unit: str
    target: str = ""


def get_peak_megabytes(pid: int) -> float:
    """Unlike getrusage, this excludes the memory of the parent process."""
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024
