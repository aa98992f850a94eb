"""Tracking URIs: which one applies, and how to show it without its secrets."""

import os
import re
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import unquote

import rlx

_SQLITE = "sqlite:///"
_SCHEMES = {"http", "https", "sqlite", "postgresql", "mysql", "mssql", "databricks", "databricks-uc", "uc"}
# Greedy, because people leave `@` and `/` in passwords unescaped.
_LOGIN = re.compile(r"(?<=://)(.*)@", re.DOTALL)
_SECRET_OPTION = re.compile(r"([?&;][\w.-]*(?:pass|pwd|token|secret|key|sig|auth|cred|odbc)[\w.-]*=)([^&;]*)", re.I)


def check(uri: str, source: str = "") -> None:
    """Refuses a URI that MLflow has no store for, without importing MLflow."""
    match = re.match(r"([a-z][a-z0-9.-]*)(\+\w+)?:|(databricks)$", uri, re.I)
    scheme = (match[1] or match[3]).lower() if match else "file"
    if scheme == "sqlite":
        usable = uri.startswith(_SQLITE) and uri.removeprefix(_SQLITE) not in ("", ":memory:")
    elif scheme == "file":
        usable = os.environ.get("MLFLOW_ALLOW_FILE_STORE", "").lower() in ("1", "true")
    else:
        usable = scheme in _SCHEMES or scheme in entry_points(group="mlflow.tracking_store").names
    if not usable:
        shown = public(uri if "://" in uri else uri.rpartition("@")[2])
        raise rlx.InputError(
            f"{source}{shown!r} is not a tracking URI; give one such as http://HOST:5000, sqlite:///FILE "
            "or postgresql://HOST/DATABASE"
        )


def choose(given: str | None, earlier: str | None = None) -> str:
    """The URI to use, secrets included. `earlier` is the public URI that a resumed run was logged to."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI")
    if earlier and (file := database_file(earlier)) and not file.exists():
        earlier = None  # The project has moved.
    uri = given or earlier
    if from_environment and (not uri or _lost_its_secrets(uri, from_environment)):
        check(from_environment, "MLFLOW_TRACKING_URI: ")
        uri = from_environment
    file = database_file(uri) if uri else Path("runs", "mlflow.db")
    if file is None:
        assert uri
        return uri if "***" not in uri else public(uri)
    options = "".join((uri or "").partition("?")[1:])
    return sqlite_uri(file.expanduser().absolute()) + options


def _lost_its_secrets(stored: str, whole: str) -> bool:
    return public(stored) == public(whole) and ("***" in stored or stored == public(stored))


def database_file(uri: str) -> Path | None:
    """The file of a SQLite URI."""
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])) if uri.startswith(_SQLITE) else None


def sqlite_uri(file: Path) -> str:
    return _SQLITE + file.as_posix().replace("%", "%25").replace("?", "%3F")


def public(uri: str) -> str:
    """The URI without its login and with secret options masked."""
    return uri if uri.startswith(_SQLITE) else _LOGIN.sub("", _SECRET_OPTION.sub(r"\1***", uri))


def scrub(message: str, uri: str) -> str:
    """A library's message without the secrets of `uri`."""
    secrets = [value for _, value in _SECRET_OPTION.findall(uri)]
    if login := _LOGIN.search(uri):
        message = message.replace(login[0], "")
        secrets.append(login[1].partition(":")[2] or login[1])
    for secret in filter(None, secrets):
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message
