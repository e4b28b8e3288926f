"""Batch files: read, write, validate, split, merge, sort and compare them by template, on any storage."""

from importlib.util import find_spec

if _missing_packages := [name for name in ("fsspec", "numpy", "pyarrow") if find_spec(name) is None]:
    raise ImportError(
        f"celeryflow.files needs the 'files' extra, which installs {', '.join(_missing_packages)}. "
        'In celeryflow\'s source directory run: pip install ".[files]", '
        'or from git: pip install "celeryflow[files] @ git+<repository URL>"'
    )

from celeryflow.files import storage
from celeryflow.files.columns import Column, Layout
from celeryflow.files.comparing import Comparison, Difference, compare
from celeryflow.files.completeness import indexed_files, is_complete
from celeryflow.files.errors import FileError, FileMissing, StoreUnavailable, TemplateError
from celeryflow.files.merging import merge
from celeryflow.files.protocols import Protocol, register_protocol
from celeryflow.files.reader import Reader, read
from celeryflow.files.references import Slice
from celeryflow.files.sorting import sort
from celeryflow.files.splitting import split
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.validation import Validation, validate, validate_totals
from celeryflow.files.writer import Writer, write, write_part

__all__ = [
    "Column",
    "Comparison",
    "Difference",
    "FileError",
    "FileMissing",
    "Layout",
    "Protocol",
    "Reader",
    "Slice",
    "StoreUnavailable",
    "Template",
    "TemplateError",
    "TemplateLike",
    "Validation",
    "Writer",
    "compare",
    "indexed_files",
    "is_complete",
    "merge",
    "read",
    "register_protocol",
    "sort",
    "split",
    "storage",
    "validate",
    "validate_totals",
    "write",
    "write_part",
]
