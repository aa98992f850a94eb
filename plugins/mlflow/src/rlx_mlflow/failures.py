"""What a failure to send means to the user: its cause, and whether waiting can help."""

import errno
import sqlite3
import ssl
from collections.abc import Iterator

from mlflow.exceptions import MlflowException

import rlx
from rlx_mlflow import uris

_BUSY = (409, 429, 499, 503, 504)


def reason(error: BaseException, uri: str) -> str:
    """The root cause, such as a refused connection, without the layers that libraries wrap around it."""
    *_, root = _causes(error)
    return " ".join(uris.scrub(str(root) or type(root).__name__, uri).split())[:400]


def may_pass(error: BaseException, uri: str) -> bool:
    """True of an outage or a busy store. False of a refusal, which lasts until someone changes something."""
    causes = list(_causes(error))
    root = causes[-1]
    if isinstance(root, sqlite3.Error):
        return getattr(root, "sqlite_errorname", "").startswith(("SQLITE_BUSY", "SQLITE_LOCKED", "SQLITE_FULL"))
    if isinstance(root, rlx.RunError | ImportError | ssl.SSLCertVerificationError):
        return False
    if isinstance(root, OSError) and root.filename:
        return root.errno in (errno.ENOSPC, errno.EDQUOT, errno.ESTALE, errno.EIO)
    # The errors of sockets and of the HTTP client are all of this class.
    if any(isinstance(cause, OSError) for cause in causes):
        return True
    if isinstance(error, MlflowException):
        status = error.get_http_status_code()
        # MLflow also gives 500 to faults that it finds without any server, such as an outdated database.
        return status in _BUSY or (status == 500 and (uri.startswith("http") or hasattr(error, "json")))
    return type(root).__name__ == "OperationalError"  # What every database driver calls a lost connection.


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    while error:
        yield error
        error = error.__cause__ or (None if error.__suppress_context__ else error.__context__)
