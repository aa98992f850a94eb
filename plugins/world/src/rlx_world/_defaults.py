"""What the `serve` command, the server and the client agree on. It imports nothing, so `rlx --help` stays quick."""

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 5555
DEFAULT_MAX_REQUEST_MIB = 16
