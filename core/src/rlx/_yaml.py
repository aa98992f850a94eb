"""Reads and writes recipes with PyYAML, but with the single values of YAML 1.2.

By PyYAML's own rules, `3e-4` would be text, and `no`, `010` and `1:30` would be false, 8 and 90.
"""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml

from rlx._errors import InputError
from rlx._tree import Keys, dotted

MAX_BYTES, MAX_DEPTH, MAX_VALUES = 1_000_000, 32, 20_000

_TAG, _DIGITS = "tag:yaml.org,2002:", r"[0-9]+(_[0-9]+)*"
_SCALARS = {
    "null": re.compile(r"(~|null|Null|NULL|None|)\Z"),
    "bool": re.compile(r"(true|True|TRUE|false|False|FALSE)\Z"),
    "int": re.compile(rf"(?=.{{,100}}\Z)[-+]?{_DIGITS}\Z"),
    "float": re.compile(rf"(?=.{{,100}}\Z)[-+]?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]+)?\Z"),
    "merge": re.compile(r"<<\Z"),
}


class _Spelled(float):
    """A number that keeps its spelling for a setting that takes text, so that the name `1.10` does not become `1.1`."""

    text: str

    def __str__(self) -> str:
        return self.text


class _SpelledInt(int):
    __str__ = _Spelled.__str__


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers = {}  # noqa: RUF012


class _Dumper(yaml.SafeDumper):
    """Quotes the text that either version of YAML would take for something else."""


def _number(loader: _Loader, node: Any) -> Any:
    number: Any = _SpelledInt(node.value) if node.tag == f"{_TAG}int" else _Spelled(node.value)
    number.text = node.value
    return number


def _list(dumper: _Dumper, items: list[Any]) -> yaml.Node:
    return dumper.represent_sequence(f"{_TAG}seq", items, flow_style=not any(isinstance(x, dict) for x in items))


for _name, _pattern in _SCALARS.items():
    yaml.add_implicit_resolver(_TAG + _name, _pattern, None, _Loader, _Dumper)
_Loader.add_constructor(f"{_TAG}int", _number)
_Loader.add_constructor(f"{_TAG}float", _number)
_Dumper.add_representer(list, _list)


def to_yaml(data: dict[str, Any], escape: bool = False) -> str:
    """With `escape` the text is ASCII."""
    return yaml.dump(data, Dumper=_Dumper, sort_keys=False, allow_unicode=not escape, width=120)


def decode_text(data: bytes, errors: str = "replace") -> str:
    """UTF-8, UTF-16 or UTF-32, with or without a byte order mark. `errors` is as in `bytes.decode`."""
    return data.decode(json.detect_encoding(data), errors)


def read_file(path: Path) -> tuple[dict[str, Any], dict[Keys, int]]:
    """A recipe file's data, and the line of each key."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(f"{path}: a recipe may have at most {MAX_BYTES:,} bytes")
        data, lines = parse(decode_text(content, "strict"), str(path))
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    if not isinstance(data, dict):
        found = "is empty" if data is None else "is not a recipe"
        raise InputError(f"{path}: {found}; expected lines such as `env: {{type: NAME}}` and `agent: {{type: NAME}}`")
    return data, lines


def read_value(text: str) -> Any:
    """The value of an override. Text such as `a: b` or `[draft] walk` stays text."""
    is_yaml = text.startswith(("[", "{", '"', "'")) or any(pattern.match(text) for pattern in _SCALARS.values())
    try:
        return parse(text, "override")[0] if is_yaml else text
    except InputError:
        return text


def parse(text: str, source: str) -> tuple[Any, dict[Keys, int]]:
    """The data of one YAML document, and the line of each key."""
    try:
        nodes = [node for node in yaml.compose_all(text, _Loader) if node.value != "" or "str" in node.tag]
        if len(nodes) > 1:
            raise _fault(nodes[1], "a recipe is one YAML document; remove `---`")
        lines = _lines(nodes[0]) if nodes else {}
        return (_Loader("").construct_document(nodes[0]) if nodes else None), lines
    except yaml.MarkedYAMLError as error:
        mark: Any = error.problem_mark
        line = "".join(text.splitlines()[mark.line : mark.line + 1])
        problem = f"not valid YAML: {error.problem}" if type(error) is not yaml.MarkedYAMLError else error.problem
        if "\t" in line[: mark.column + 1]:
            problem = f"a tab before {line.split(':')[0].strip()!r}; YAML is indented with spaces only"
        advice = "; inside { } or [ ], put quotes around a value with ${...}" if "${" in line else ""
        raise InputError(f"{source}, line {mark.line + 1}: {problem}{advice}") from None
    except (yaml.YAMLError, ValueError, LookupError) as error:
        raise InputError(f"{source}: not valid YAML: {str(error).splitlines()[0]}") from None


def _fault(where: Any, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=where.start_mark)


def _lines(root: yaml.Node) -> dict[Keys, int]:
    """Also refuses tags that build objects, a key that is set twice, and what is beyond the limits."""
    lines: dict[Keys, int] = {}
    size = 0
    for keys, key, node in _walk((), root, root):
        if node.tag.removeprefix(_TAG) not in (*_SCALARS, "str", "seq", "map"):
            raise _fault(node, f"YAML tags such as {node.tag!r} are not supported; write a plain value")
        if keys in lines:
            raise _fault(key, f"{dotted(keys)}: already set on line {lines[keys]}; keep one")
        lines[keys] = key.start_mark.line + 1
        size += len(key.value) + len(node.value)
        if len(lines) > MAX_VALUES or size > 2 * MAX_BYTES or len(keys) > MAX_DEPTH:
            limits = f"{MAX_VALUES:,} values and {2 * MAX_BYTES:,} characters, nested at most {MAX_DEPTH} deep"
            raise _fault(key, f"with its aliases written out, a recipe may have at most {limits}")
    return lines


def _walk(keys: Keys, key: Any, node: Any) -> Iterator[tuple[Keys, Any, Any]]:
    yield keys, key, node
    for index, item in enumerate(() if isinstance(node, yaml.ScalarNode) else node.value):
        if isinstance(item, yaml.Node):
            yield from _walk((*keys, str(index)), item, item)
        elif isinstance(item[0], yaml.ScalarNode):
            yield from _walk((*keys, item[0].value), *item)
        else:
            raise _fault(item[0], "a key must be a word, not a list or mapping")
