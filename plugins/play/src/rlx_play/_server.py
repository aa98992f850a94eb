"""The web server."""

import io
from contextlib import redirect_stdout
from functools import partial
from typing import Any
from unittest import mock

import viser
import websockets.asyncio.server

from rlx_play._address import USUAL_PORT, is_own_page


class Server(viser.ViserServer):
    """viser's, without its banners and without its tunnel, which would publish the page on the internet."""

    def __init__(self, host: str, port: int | None, label: str) -> None:
        # viser has no setting for this, so its call of the library is wrapped while it starts.
        serve = partial(_serve_own_page, websockets.asyncio.server.serve)
        with redirect_stdout(io.StringIO()), mock.patch.object(websockets.asyncio.server, "serve", serve):
            super().__init__(host, USUAL_PORT if port is None else port, label, verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    def request_share_url(self, verbose: bool = True) -> None:
        """A page can ask for one even without the button."""

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()


def _serve_own_page(serve: Any, handler: Any, host: str, port: int, *, process_request: Any, **options: Any) -> Any:
    """Browsers let any page open a WebSocket to any address, so the server must check who asks."""

    def checked(connection: Any, request: Any) -> Any:
        if not is_own_page(host, request.headers.get("Host", ""), request.headers.get("Origin")):
            return connection.respond(403, "Only the page of rlx play may connect.\n")
        return process_request(connection, request)

    return serve(handler, host, port, process_request=checked, **options)
