"""Tracking URIs: which one applies, and how to show it without its secrets."""

import os
import re
from importlib.metadata import entry_points
from pathlib import Path
from urllib.parse import unquote

import rlx

_SQLITE = "sqlite:///"
_SCHEMES = {"http", "https", "sqlite", "postgresql", "mysql", "mssql", "databricks", "databricks-uc", "uc"}
# Greedy, because people leave `@`, `/` and `?` in passwords unescaped. An `@` in an option's value ends no login.
_LOGIN = re.compile(r"(?<=://)((?:(?![?&]\w+=).)*)@", re.DOTALL)
_SECRET_NAME = re.compile(r"pass|pwd|token|secret|key|sig|cred|odbc_connect", re.I)


def check(uri: str, source: str = "") -> str:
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
    # An HTTP client ends the host at the first of these, and would look up part of the password as a server.
    if scheme in ("http", "https") and (login := _LOGIN.search(uri)) and re.search(r"[/?#]", login[1]):
        raise rlx.InputError(
            f"{source}it is unclear where the login ends; in a password write / as %2F, ? as %3F and # as %23, "
            "and in a path write @ as %40"
        )
    return uri


def choose(uri: str | None) -> str:
    """The URI to use for one that was given or stored, or else the default. It has its secrets, and a full path."""
    from_environment = os.environ.get("MLFLOW_TRACKING_URI")
    # What was stored has lost its secrets, which the environment may still have.
    if from_environment and (not uri or uri == public(from_environment)):
        uri = check(from_environment, "MLFLOW_TRACKING_URI: ")
    uri = uri or f"{_SQLITE}runs/mlflow.db"
    file = database_file(uri)
    return sqlite_uri(Path(os.path.expanduser(file)).resolve(), like=uri) if file else uri


def database_file(uri: str) -> Path | None:
    """The file of a SQLite URI."""
    return Path(unquote(uri.removeprefix(_SQLITE).partition("?")[0])) if uri.startswith(_SQLITE) else None


def sqlite_uri(file: Path, like: str = "") -> str:
    """With the options of the URI `like`."""
    return _SQLITE + file.as_posix().replace("%", "%25").replace("?", "%3F") + "".join(like.partition("?")[1:])


def public(uri: str) -> str:
    """The URI without its login and its secret options."""
    return _split_secrets(uri)[0]


def _split_secrets(uri: str) -> tuple[str, list[str]]:
    if uri.startswith(_SQLITE):
        return uri, []
    secrets = []
    if login := _LOGIN.search(uri):
        secrets.append(login[1].partition(":")[2] or login[1])
        uri = uri.replace(login[0], "", 1)
    address, _, query = uri.partition("?")
    options = []
    for option in filter(None, query.split("&")):
        name, _, value = option.partition("=")
        if _SECRET_NAME.search(name):
            secrets.append(value)
        else:
            options.append(option)
    return f"{address}?{'&'.join(options)}" if options else address, secrets


def scrub(message: str, uri: str) -> str:
    """A library's message without the secrets of `uri`."""
    for secret in filter(None, _split_secrets(uri)[1]):
        message = message.replace(secret, "***").replace(unquote(secret), "***")
    return message


def reason(error: BaseException, uri: str) -> str:
    """The root cause, such as a refused connection, without the layers that libraries wrap around it."""
    while cause := error.__cause__ or (None if error.__suppress_context__ else error.__context__):
        error = cause
    return " ".join(scrub(str(error) or type(error).__name__, uri).split())[:400]
