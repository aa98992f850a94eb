"""The web server."""

import io
from contextlib import redirect_stdout

import viser

from rlx_play._address import USUAL_PORT


class Server(viser.ViserServer):
    """viser's, without its banners and without its tunnel, which would publish the page on the internet."""

    def __init__(self, host: str, port: int | None, label: str) -> None:
        with redirect_stdout(io.StringIO()):
            super().__init__(host, USUAL_PORT if port is None else port, label, verbose=False)
        self.gui.configure_theme(show_logo=False, show_share_button=False)
        self.gui.main_panel.dock_right()

    def request_share_url(self, verbose: bool = True) -> None:
        """A page can ask for one even without the button."""

    def stop(self) -> None:
        with redirect_stdout(io.StringIO()):
            super().stop()
