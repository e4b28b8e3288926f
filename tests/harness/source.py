"""Completes a test's source text into an importable module."""

import ast
import symtable
import textwrap
from itertools import takewhile
from pathlib import Path

_APP = ["import os", "from celery import Celery", "from celeryflow import *", "app = Celery(__name__)"]
# Read at import: by first use, the test's environment may be another deployment's.
_FLOWS = 'flows = CeleryFlow(app, database=os.environ.get("CELERYFLOW_DATABASE"))'


def complete_source(source: str | Path, *, hooks: str) -> str:
    """Add the task hooks, and also `app` and `flows` unless the source has an app of its own."""
    text = source.read_text() if isinstance(source, Path) else textwrap.dedent(source)
    symbols = symtable.symtable(text, "<deployed source>", "exec").get_symbols()
    defined = {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}
    header = [f"from {hooks} import block_until_released, record"]
    if "app" not in defined:
        header += _APP
        if "flows" not in defined:
            header.append(_FLOWS)
    lines = text.split("\n")
    start = max((statement.end_lineno for statement in takewhile(_must_come_first, ast.parse(text).body)), default=0)
    return "\n".join([*lines[:start], *header, *lines[start:]])


def _must_come_first(statement: ast.stmt) -> bool:
    match statement:
        case ast.Expr(value=ast.Constant()) | ast.ImportFrom(module="__future__"):
            return True
    return False
