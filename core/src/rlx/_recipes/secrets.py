"""Keeps passwords and tokens out of what is stored or printed."""

import re
from collections.abc import Mapping

# The first form of user allows a bare `/` or `@` in the password, unless what follows the colon is a port and a path.
_USER = re.compile(r"(?<=://)(?:[^/\s:@\[$]{1,200}:(?!\d+/)\S{0,2000}|[^/\s]{0,2000})@")
_FROM_ENVIRONMENT = re.compile(r"(?:(?:[^:$]*|\$\{[^}]*\}):)?\$\{oc\.env:[^},]*\}@")
_URI_QUERY = re.compile(r"(://[^\s?]{0,2000})\?([^\s'\"]*)")
_SECRET_FIELD = re.compile(r"[\w-]{0,40}(?:pass|pwd|token|secret|key|sig|cred|odbc_connect)[\w-]{0,40}=(?!\$\{)", re.I)


def without_credentials(text: str) -> str:
    """Removes the user, password and secret query fields of every URI. Those written as `${oc.env:...}` stay."""
    if "://" not in text:
        return text
    text = _USER.sub(lambda user: user[0] if _FROM_ENVIRONMENT.fullmatch(user[0]) else "", text)
    return _URI_QUERY.sub(_without_secret_fields, text)


def scrubbed(text: str, variables: Mapping[str, str]) -> str:
    """A message without credentials, and without the values of these environment variables."""
    for name, value in sorted(variables.items(), key=lambda item: -len(item[1])):
        # Shorter values are no secrets, and would match by chance.
        if len(value) >= 4:
            text = text.replace(value, f"${{oc.env:{name}}}")
    return without_credentials(text)


def _without_secret_fields(uri: re.Match[str]) -> str:
    fields = [field for field in uri[2].split("&") if not _SECRET_FIELD.match(field)]
    return f"{uri[1]}?{'&'.join(fields)}" if fields else uri[1]
