"""Building and parsing URLs, and removing their credentials."""

import os
import re
from dataclasses import dataclass, field
from urllib.parse import unquote

from celeryflow.files.errors import FileError

Url = str | os.PathLike[str]

_UNSAFE_IN_NAME = re.compile(r'^[.~ ]|[. ]\Z|[\x00-\x1f\x7f-\x9f\ud800-\udfff/\\:*?"<>|%#\[\]]')
_HOST_AND_PORT = r"(?P<host>\[[0-9A-Fa-f:.]+\]|[^/:@]+)(?::(?P<port>[0-9]+))?"
# The shortest credentials that a valid host follows, so that a password may contain an unescaped "/" or "@".
_SERVER_URL = re.compile(rf"(?P<scheme>[^/]+://)(?:(?P<credentials>.*?)@)??{_HOST_AND_PORT}(?P<path>/.*)?", re.DOTALL)


@dataclass(frozen=True)
class ServerUrl:
    host: str
    port: int | None
    path: str
    username: str | None
    password: str | None = field(repr=False)


def parse_server_url(url: str) -> ServerUrl:
    if not (match := _SERVER_URL.fullmatch(url)):
        raise FileError("The URL has no valid host. Use scheme://user@host:port/path.")
    username, _, password = (match["credentials"] or "").partition(":")
    port = int(match["port"]) if match["port"] else None
    path = "/" + (match["path"] or "").strip("/")
    return ServerUrl(match["host"].strip("[]"), port, path, unquote(username) or None, unquote(password) or None)


def remove_credentials(url: str) -> str:
    """Return `url` without its `user:password@` component."""
    if match := _SERVER_URL.fullmatch(url):
        return match["scheme"] + url[match.start("host") :]
    return re.sub(r"://(?!/).*@", "://", url)


def copy_credentials(source_url: str, url: str) -> str:
    """Add the credentials of `source_url` to `url`, if both name the same server."""
    source, target = _SERVER_URL.fullmatch(source_url), _SERVER_URL.fullmatch(url)
    if source and target and source.group("scheme", "host", "port") == target.group("scheme", "host", "port"):
        return source_url[: source.start("host")] + url[target.start("host") :]
    return url


def redact_url(url: Url) -> str:
    """Return `url` without its credentials or signature, for messages and results."""
    url = remove_credentials(os.fspath(url))
    return url.partition("?")[0] if url.startswith(("http://", "https://")) else url


def join(folder: Url, *names: object) -> str:
    """Append one path segment to `folder` for each name. The escaping is injective, and safe for untrusted names."""
    url = os.fspath(folder)
    for name in map(str, names):
        segment = _UNSAFE_IN_NAME.sub(_percent_encode, name)
        if not 0 < len(segment.encode()) <= 255:
            error = FileError("A file or directory name must have from 1 to 255 bytes.", value=name)
            raise error.add_location(redact_url(url))
        url = join_path(url, segment)
    return url


def join_path(directory: str, path: str) -> str:
    """Concatenate two paths without escaping."""
    if not directory or not path:
        return directory or path
    return directory + path if directory.endswith("/") else f"{directory}/{path}"


def split_path(url: str) -> tuple[str, str]:
    """Return the parent directory, with its trailing slash, and the last segment."""
    directory, slash, name = url.rpartition("/")
    return directory + slash, name


def make_absolute(url: Url) -> str:
    """Return a URL that does not depend on the working directory."""
    return os.fspath(url) if "://" in os.fspath(url) or not url else os.path.join(os.getcwd(), url)


def _percent_encode(match: re.Match[str]) -> str:
    return "%" + match[0].encode(errors="surrogatepass").hex("%").upper()
