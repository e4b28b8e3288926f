"""Files that another party delivers: waiting for them, validating them, and reading only the validated content."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass, field, replace
from fnmatch import fnmatchcase

from celeryflow import durations, files
from celeryflow.api.context import Context
from celeryflow.durations import Duration
from celeryflow.errors import DefinitionError, Fail
from celeryflow.files import storage
from celeryflow.files.completeness import FUND_INDEX, find_complete_version, is_concurrent_change, list_indexed_urls
from celeryflow.files.references import FileVersion
from celeryflow.files.splitting import create_slices
from celeryflow.files.storage.urls import copy_credentials, remove_credentials, split_path
from celeryflow.files.truncation import explain_undetectable_truncation
from celeryflow.files.validation import validate_reader
from celeryflow.recipes.paths import PathTemplate, render_sibling_url, render_url, validate_path_template

DEFAULT_CHUNK_SIZE = 1 << 22


@dataclass(frozen=True)
class InputVersion:
    """One version of a validated file, or one chunk of it. It is stored as a shard's item."""

    url: str
    version: str
    chunk: files.Slice | None = None
    state: str = field(default="", repr=False)

    def replace_url(self, url: str) -> InputVersion:
        return replace(self, url=url, chunk=self.chunk and replace(self.chunk, url=url))

    def get_file_version(self) -> FileVersion:
        return FileVersion(self.url, self.version, self.chunk.state if self.chunk else self.state)


@dataclass
class InputSpec(ABC):
    url: PathTemplate
    template: files.TemplateLike
    _: KW_ONLY
    marker: str | None = None
    index: str | None = None
    index_template: files.TemplateLike = FUND_INDEX
    poll: Duration = "30s"
    timeout: Duration | None = None

    def __post_init__(self) -> None:
        for path in self.url, *filter(None, (self.marker, self.index)):
            validate_path_template(path)
        durations.parse_duration(self.poll, "poll")
        durations.parse_duration(self.timeout or 0, "timeout")
        self.template = self._template = files.Template.load(self.template)
        self.index_template = self._index_template = files.Template.load(self.index_template)
        self.column_names = [column.name for column in self._template.body]
        if not (self.marker or self.index) and (reason := explain_undetectable_truncation(self._template)):
            raise DefinitionError(f"{reason} To wait for a marker file or an index instead, give marker= or index=.")
        if self.index and (reason := explain_undetectable_truncation(self._index_template)):
            raise DefinitionError(f"index_template cannot show that the index is complete. {reason}")

    @abstractmethod
    def find_versions(self, url: str, ctx: Context) -> list[FileVersion] | str:
        """Return the versions of all files if the delivery is complete, and otherwise what it lacks."""

    @abstractmethod
    def _describe(self, url: str, ctx: Context) -> str: ...

    def wait_until_valid(self, ctx: Context, chunk_size: int | None = None) -> list[InputVersion]:
        """Wait for the delivery, then parse every line and compare the control totals."""
        return self._wait(
            ctx, lambda versions: [item for version in versions for item in self._validate(version, chunk_size)]
        )

    def wait_until_complete(self, ctx: Context) -> None:
        self._wait(ctx, lambda versions: [])

    def list_items(self, ctx: Context, chunk_size: int | None = None) -> list[InputVersion]:
        """Like `wait_until_valid`, without the credentials that the URL may contain, since items are stored."""
        url, items = render_url(self.url, ctx), self.wait_until_valid(ctx, chunk_size)
        return (
            items
            if url == remove_credentials(url)
            else [item.replace_url(remove_credentials(item.url)) for item in items]
        )

    @contextmanager
    def open_reader(self, item: InputVersion) -> Iterator[files.Reader]:
        with detect_replacement(item), files.read(item.get_file_version(), self._template) as whole_file:
            if item.chunk is None:
                yield whole_file
            else:
                with files.read(item.chunk, self._template, check=False) as chunk:
                    chunk.head, chunk.tail = whole_file.head, whole_file.tail
                    yield chunk

    @contextmanager
    def open_in_shard(self, item: InputVersion, ctx: Context) -> Iterator[files.Reader]:
        """A retry of a shard cannot validate a new version, so a replaced file fails it without retries."""
        try:
            with self.open_reader(item.replace_url(copy_credentials(render_url(self.url, ctx), item.url))) as reader:
                yield reader
        except files.FileError as error:
            if error.kind != "changed":
                raise
            raise Fail(f"{error} Rerun the node {ctx.node!r} to read the new file.") from error

    @property
    def _marker_suffix(self) -> str | None:
        return self.marker if self.marker and self.marker.startswith(".") else None

    def _render_evidence_urls(self, directory: str, ctx: Context) -> tuple[str | None, str | None]:
        """Return the URLs of the marker, unless it is a suffix, and of the index."""
        marker = None if self._marker_suffix else self.marker
        return marker and render_sibling_url(directory, marker, ctx), self.index and render_sibling_url(
            directory, self.index, ctx
        )

    def _validate(self, version: FileVersion, chunk_size: int | None) -> list[InputVersion]:
        item = InputVersion(version.url, version.version)
        with detect_replacement(item), files.Reader(version, self._template, check=False, use_checksums=True) as reader:
            validate_reader(reader)
            if chunk_size is None:
                return [replace(item, state=reader.get_version().state)]
            return [replace(item, chunk=chunk) for chunk in create_slices(reader, chunk_size)]

    def _wait(self, ctx: Context, validate: Callable[[list[FileVersion]], list[InputVersion]]) -> list[InputVersion]:
        url = render_url(self.url, ctx)
        result: list[InputVersion] | str
        try:
            versions = self.find_versions(url, ctx)
            result = versions if isinstance(versions, str) else validate(versions)
        except files.StoreUnavailable as outage:
            ctx.log.warning("%s", outage)
            result = outage.reason.removesuffix(".")
        except files.FileError as error:
            if not is_concurrent_change(error):
                raise
            result = "it changed while it was being validated"
        description = self._describe(url, ctx)
        if isinstance(result, str) and result != f"{split_path(storage.redact_url(url))[1]} does not exist":
            description += f" ({result})"
        # The predicate's code and captured URL identify the wait, so its deadline survives changes of `description`.
        # It returns a value that cannot be stored, so that every execution of the node checks the delivery again.
        outcome = [None if isinstance(result, str) else object()]
        ctx.wait_until(lambda: url and outcome[0], self.poll, self.timeout, what=description)
        assert not isinstance(result, str)
        return result


@dataclass(kw_only=True)
class InFile(InputSpec):
    """A file to wait for. It is complete when it has its `marker`, its `index` lists it, or its content shows it."""

    watch: Duration | None = None
    watch_poll: Duration | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        durations.parse_duration(self.watch or 0, "watch")
        durations.parse_duration(self.watch_poll or 0, "watch_poll")

    def render_urls(self, ctx: Context) -> list[str | None]:
        """Return the URLs of the file, its marker and its index."""
        url = render_url(self.url, ctx)
        return [url, *self._render_file_evidence(url, ctx)]

    def find_version(self, url: str, marker: str | None, index: str | None) -> FileVersion | str:
        return find_complete_version(url, self._template, marker, index, self._index_template)

    def find_versions(self, url: str, ctx: Context) -> list[FileVersion] | str:
        version = self.find_version(url, *self._render_file_evidence(url, ctx))
        return version if isinstance(version, str) else [version]

    def _describe(self, url: str, ctx: Context) -> str:
        names = " and ".join(split_path(path)[1] for path in self._render_file_evidence(url, ctx) if path)
        return f"the file {storage.redact_url(url)}, " + (f"with {names}" if names else "complete")

    def _render_file_evidence(self, url: str, ctx: Context) -> tuple[str | None, str | None]:
        marker, index = self._render_evidence_urls(split_path(url)[0], ctx)
        return url + self._marker_suffix if self._marker_suffix else marker, index


@dataclass(kw_only=True)
class InFolder(InputSpec):
    """A directory to wait for. Only a `marker` in it, an `index` or a `count` shows that no file is missing."""

    pattern: str = "*"
    count: int | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.count is not None and (type(self.count) is not int or self.count < 1):
            raise DefinitionError(f"count is the number of files to wait for, at least 1; got {self.count!r}.")
        if not (self.index or self.count or (self.marker and not self._marker_suffix)):
            raise DefinitionError(
                "Nothing shows when this directory is complete, so a late file would be missed. "
                "Give marker= the name of a file that is written last, or give index= or count=."
            )

    def find_versions(self, url: str, ctx: Context) -> list[FileVersion] | str:
        marker, index = self._render_evidence_urls(url, ctx)
        if marker and not storage.exists(marker):
            return f"{split_path(marker)[1]} does not exist"
        if index is None:
            urls = storage.list_files(url, self.pattern)
        elif isinstance(index_version := find_complete_version(index, self._index_template), str):
            return index_version
        else:
            listed_urls = dict.fromkeys(list_indexed_urls(index_version, self._index_template))
            urls = [file_url for file_url in listed_urls if fnmatchcase(split_path(file_url)[1], self.pattern)]
        suffix = self._marker_suffix
        urls = [file_url for file_url in urls if file_url != marker and not (suffix and file_url.endswith(suffix))]
        if len(urls) < (self.count or 0):
            return f"it has {len(urls)} files that match {self.pattern!r}"
        versions = []
        for file_url in urls:
            if isinstance(version := find_complete_version(file_url, self._template, suffix or marker or index), str):
                return version
            versions.append(version)
        return versions

    def _describe(self, url: str, ctx: Context) -> str:
        conditions = [split_path(path)[1] for path in self._render_evidence_urls(url, ctx) if path]
        conditions += [f"{self.count} complete files"] if self.count else []
        return f"the directory {storage.redact_url(url)}, with {' and '.join(conditions)}"


@contextmanager
def detect_replacement(item: InputVersion) -> Iterator[None]:
    """Raise if the file's version has changed by the end of the block. A file that was only moved has not changed."""

    def has_changed() -> bool:
        entry = storage.stat(item.url)
        return entry is not None and entry.version != item.version

    name = storage.redact_url(item.url)
    replaced = files.FileError("The file was replaced after it was checked.", kind="changed").add_location(name)
    try:
        yield
    except files.FileError as error:
        is_own_error = error.file == name or error.kind == "changed"
        if is_own_error and error.kind != "unavailable" and has_changed():
            raise replaced from error  # a content error may be a symptom of the replacement
        raise
    if has_changed():
        raise replaced
