"""The one place where a user's bytes become text."""

import json


def decode_text(data: bytes, errors: str = "replace") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. `errors` is as in `bytes.decode`."""
    return data.decode(json.detect_encoding(data), errors)
