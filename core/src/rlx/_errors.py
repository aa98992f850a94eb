"""What rlx tells its user: errors without a traceback, and notices. None of them quotes a secret."""

import difflib
import os
import re
import sys
from collections.abc import Iterable


class _ScrubbedError(Exception):
    def __init__(self, message: object = "") -> None:
        super().__init__(scrub(str(message)))


class InputError(_ScrubbedError, ValueError):
    """A mistake in what the user gave. The message names the file or key and the cause. Exit status 2."""


class RunError(_ScrubbedError, RuntimeError):
    """A failure during the work whose cause is known, such as a full disk. Exit status 1."""


def notify(text: str) -> None:
    """Tells the user something on standard error."""
    print(f"note: {scrub(text)}", file=sys.stderr, flush=True)


def refuse(mistakes: Iterable[str]) -> None:
    """Raises one error for all the mistakes, if there are any."""
    if distinct := list(dict.fromkeys(mistakes)):
        heading = [f"{len(distinct)} mistakes:"] if len(distinct) > 1 else []
        raise InputError("\n  ".join(heading + distinct))


def suggestion(name: str, known: Iterable[str]) -> str:
    """A sentence that offers the nearest known name, or else all of them."""
    names = sorted(known)
    if nearest := difflib.get_close_matches(name.lower(), names, n=1):
        return f"Did you mean {nearest[0]!r}?"
    return f"Choose from: {', '.join(names)}." if names else "There are none to choose from."


def cause(error: BaseException) -> str:
    """An exception as one phrase, with its type unless it is one of ours."""
    return str(error) if isinstance(error, _ScrubbedError) else scrub(f"{type(error).__name__}: {error}")


SECRET_VARIABLES: set[str] = set()
"""The names of the environment variables that recipes have read."""

# The first form of user allows a bare `/` or `@` in the password, unless what follows the colon is a port and a path.
_USER = re.compile(r"(?<=://)(?:[^/\s:@\[$]{1,200}:(?!\d+/)\S{0,2000}|[^/\s]{0,2000})@")
_FROM_ENVIRONMENT = re.compile(r"(?:(?:[^:$]*|\$\{[^}]*\}):)?\$\{oc\.env:[^},]*\}@")
_URI_QUERY = re.compile(r"(://[^\s?]{0,2000})\?([^\s'\"]*)")
_SECRET_FIELD = re.compile(r"[\w-]{0,40}(?:pass|pwd|token|secret|key|sig|cred|odbc_connect)[\w-]{0,40}=(?!\$\{)", re.I)


def without_credentials(text: str) -> str:
    """Removes the user, password and secret query fields of every URI. Those written as `${oc.env:...}` stay."""
    text = _USER.sub(lambda user: user[0] if _FROM_ENVIRONMENT.fullmatch(user[0]) else "", text)
    return _URI_QUERY.sub(_without_secret_fields, text)


def scrub(text: str) -> str:
    """A message without credentials, and without the values of the `SECRET_VARIABLES`."""
    for name in sorted(SECRET_VARIABLES, key=lambda name: -len(os.environ.get(name, ""))):
        # Shorter values are no secrets, and would match by chance.
        if len(value := os.environ.get(name, "")) >= 4:
            text = text.replace(value, f"${{oc.env:{name}}}")
    return without_credentials(text)


def _without_secret_fields(uri: re.Match[str]) -> str:
    fields = [field for field in uri[2].split("&") if not _SECRET_FIELD.match(field)]
    return f"{uri[1]}?{'&'.join(fields)}" if fields else uri[1]
