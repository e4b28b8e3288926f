"""Nodes that import, export and convert files. Each recipe is a decorator for the function that processes the rows."""

from celeryflow.recipes.conversions import file_to_files, folder_to_file, folder_to_files
from celeryflow.recipes.exports import export_file, export_parts
from celeryflow.recipes.imports import import_chunks, import_file, import_folder, import_routed, reconcile
from celeryflow.recipes.inputs import InFile, InFolder
from celeryflow.recipes.outputs import Exported, OutFile, OutFolder
from celeryflow.recipes.staging import Row, Rows

__all__ = [
    "Exported",
    "InFile",
    "InFolder",
    "OutFile",
    "OutFolder",
    "Row",
    "Rows",
    "export_file",
    "export_parts",
    "file_to_files",
    "folder_to_file",
    "folder_to_files",
    "import_chunks",
    "import_file",
    "import_folder",
    "import_routed",
    "reconcile",
]
