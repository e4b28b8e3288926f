"""Whether a file that another party is uploading has arrived in full."""

import os

from celeryflow.files import storage
from celeryflow.files.errors import FileError, FileMissing, TemplateError
from celeryflow.files.reader import read
from celeryflow.files.references import FileVersion
from celeryflow.files.storage.urls import split_path
from celeryflow.files.template import Template, TemplateLike
from celeryflow.files.truncation import explain_truncation, explain_undetectable_truncation

# Head lines are read regardless of their width, so this matches every version of the standard.
FUND_INDEX = Template(
    "FUND_INDEX",
    head=["marker||[8]", "version||[8]", "creator||[20]", "receiver||[20]", "date||[8]"],
    body=["name"],
    tail=["marker||[8]"],
    encoding="gb18030",
)


def is_complete(
    url: storage.Url,
    template: TemplateLike,
    *,
    marker: storage.Url | None = None,
    index: storage.Url | None = None,
    index_template: TemplateLike = FUND_INDEX,
) -> bool:
    """Whether the sender has finished writing the file. A complete file may still be invalid.

    The evidence is a `marker` file (its URL, or a suffix such as ".ok") or an `index` that lists the file, neither
    older than the file. Without those, it is the file's tail or its row count.
    """
    template = Template.load(template)
    if marker is None and index is None and (reason := explain_undetectable_truncation(template)):
        raise TemplateError(f"{reason} Otherwise wait for a marker or an index file.")
    return isinstance(find_complete_version(url, template, marker, index, Template.load(index_template)), FileVersion)


def find_complete_version(
    url: storage.Url,
    template: Template,
    marker: storage.Url | None = None,
    index: storage.Url | None = None,
    index_template: Template = FUND_INDEX,
) -> FileVersion | str:
    """Return the file's version if it is complete, and otherwise a description of what is missing."""
    url = os.fspath(url)
    name = _get_name(url)
    # The version is read first, so that it cannot belong to a newer file whose upload is in progress.
    if (entry := storage.stat(url)) is None:
        return f"{name} does not exist"
    if isinstance(marker, str) and marker.startswith(".") and "/" not in marker:
        marker = url + marker
    for evidence_url in filter(None, (marker, index)):
        if (evidence := storage.stat(evidence_url)) is None:
            return f"{_get_name(evidence_url)} does not exist"
        if evidence.modified < entry.modified:
            return f"{_get_name(evidence_url)} is older than {name}, and must be written again after it"
    version = FileVersion(url, entry.version)
    try:
        if index is not None:
            if isinstance(index_version := find_complete_version(index, index_template), str):
                return index_version
            if split_path(url)[1] not in _read_listed_names(index_version, index_template):
                return f"{_get_name(index)} does not list {name}"
        elif marker is None and (reason := explain_truncation(version, template)):
            return f"{name} is incomplete: {reason}"
    except FileError as error:
        if not is_concurrent_change(error):
            raise
        return f"{name} is being written"
    return version


def is_concurrent_change(error: FileError) -> bool:
    return error.kind == "changed" or isinstance(error, FileMissing)


def indexed_files(index: storage.Url, template: TemplateLike = FUND_INDEX) -> list[str]:
    """Return the URLs of the files that an index lists in its first column. They are in the index's directory."""
    return list_indexed_urls(FileVersion(os.fspath(index), ""), Template.load(template))


def list_indexed_urls(index: FileVersion, template: Template) -> list[str]:
    directory = split_path(storage.make_absolute(index.url))[0]
    return [storage.join(directory, name) for name in _read_listed_names(index, template)]


def _read_listed_names(index: FileVersion, template: Template) -> list[str]:
    with read(index, template) as reader:
        return [row[template.body[0].name] or "" for row in reader]


def _get_name(url: storage.Url) -> str:
    return split_path(storage.redact_url(url))[1]
