"""Plain data to YAML text that `reading` turns back into the same data."""

from typing import Any

import yaml

from rlx._yaml.reading import scalar


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True


def _text(dumper: _Dumper, text: str) -> yaml.Node:
    is_plain = scalar(text.strip()) == text
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style=None if is_plain else '"')


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    is_flat = not any(isinstance(item, dict) for item in items)
    return dumper.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(str, _text)
_Dumper.add_representer(list, _list)


def to_yaml(data: dict[str, Any], escape: bool = False) -> str:
    """With `escape` the text is ASCII."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=not escape, width=120)
