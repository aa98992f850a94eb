"""Where the page is served."""

import ipaddress
import socket
from urllib.parse import urlsplit

import rlx

LOOPBACK = "127.0.0.1"
USUAL_PORT = 8080


def require_address(host: str, port: int | None) -> None:
    """viser would move on from a port that is taken, and wait for ever on a host that is not this machine's."""
    if not host.strip():  # To a socket, this means every interface.
        raise rlx.InputError(f"--host is empty; name an address, or leave it out for {LOOPBACK}")
    try:
        socket.create_server((host, port or 0), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except (OSError, TypeError) as error:
        place = f"--host {host}" + (f" --port {port}" if port else "")
        reason = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise rlx.InputError(f"cannot listen on {place}: {reason}") from None


def is_own_page(host: str, host_header: str, origin: str | None) -> bool:
    """A stranger's name can be made to resolve to this machine, so only addresses and the machine's own names count."""
    try:
        name = urlsplit(f"//{host_header}").hostname or ""
        if name not in ("localhost", host.lower(), socket.gethostname().lower()):
            ipaddress.ip_address(name)
        return origin is None or urlsplit(origin).netloc == host_header
    except ValueError:
        return False
