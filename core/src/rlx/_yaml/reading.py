"""YAML text to plain data, with the line of every key.

Single values follow YAML 1.2, where `3e-4` is a number and `no`, `010` and `1:30` hold no surprises. OmegaConf's
reader is not used, as it takes those three for false, 8 and 90, and loses both lines and the spelling of `1.10`.
"""

import re
from pathlib import Path
from typing import Any, NamedTuple

import yaml

from rlx._errors import InputError
from rlx._text import decode_text
from rlx._yaml.tree import Keys, dotted

MAX_BYTES = 1_000_000
MAX_DEPTH = 32
MAX_VALUES = 20_000

_Loader = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_WHOLE = re.compile(rf"[-+]?{_DIGITS}")
_REAL = re.compile(rf"[-+]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE][-+]?[0-9]+)?")
_WORDS: dict[str, Any] = {
    **dict.fromkeys(("", "~", "null", "Null", "NULL", "None")),
    **dict.fromkeys(("true", "True", "TRUE"), True),
    **dict.fromkeys(("false", "False", "FALSE"), False),
}
_MAX_DIGITS = 100


class Mark(NamedTuple):
    """How a key was written."""

    line: int | None = None
    spelling: str | None = None
    """The text of a value that was read as a number, for settings that take text."""


def read_file(path: Path, mistakes: list[str]) -> tuple[dict[str, Any], dict[Keys, Mark]]:
    """A recipe file's data and marks. Mistakes that leave the rest readable are added to `mistakes`."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise InputError(f"{path}: a recipe may have at most {MAX_BYTES:,} bytes")
    data, marks = parse(_decode(content, path), str(path), mistakes)
    if not isinstance(data, dict):
        found = "is empty" if data is None else "is not a recipe"
        raise InputError(f"{path}: {found}; expected lines such as `env: {{type: NAME}}` and `agent: {{type: NAME}}`")
    return data, marks


def parse(text: str, source: str, mistakes: list[str]) -> tuple[Any, dict[Keys, Mark]]:
    """The data of one YAML document, and the mark of each key."""
    try:
        _check_events(text, source)
        documents = [node for node in yaml.compose_all(text, _Loader) if node.value != ""]
    except yaml.YAMLError as error:
        raise InputError(_syntax_message(error, text, source)) from None
    if len(documents) > 1:
        raise InputError(
            f"{source}, line {documents[1].start_mark.line + 1}: a recipe is one YAML document; remove `---`"
        )
    builder = _Builder(source, mistakes)
    return (builder.build(documents[0], ()) if documents else None), builder.marks


def scalar(text: str) -> Any:
    """What an unquoted value means."""
    if text in _WORDS:
        return _WORDS[text]
    if len(text) > _MAX_DIGITS:
        return text
    if _WHOLE.fullmatch(text):
        return int(text)
    return float(text) if _REAL.fullmatch(text) else text


def _decode(content: bytes, path: Path) -> str:
    try:
        return decode_text(content, "strict")
    except UnicodeDecodeError as error:
        # A legacy code page cannot be told from its bytes, and a wrong guess would change a path or a name.
        line = content.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None


def _check_events(text: str, source: str) -> None:
    """Refuses what is too deep or too long before any of it is built, and tags, which would be ignored."""
    depth = 0
    for count, event in enumerate(yaml.parse(text, _Loader)):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        where = f"{source}, line {event.start_mark.line + 1}" if event.start_mark else source
        if depth > MAX_DEPTH:
            raise InputError(f"{where}: a recipe may be nested at most {MAX_DEPTH} deep")
        if count > 3 * MAX_VALUES:
            raise InputError(f"{where}: a recipe may have at most {MAX_VALUES:,} values")
        if tag := getattr(event, "tag", None):
            raise InputError(f"{where}: YAML tags such as {tag!r} are not supported; write a plain value")


def _syntax_message(error: yaml.YAMLError, text: str, source: str) -> str:
    mark = getattr(error, "problem_mark", None)
    if mark is None:
        return f"{source}: holds characters that are not text; save the file as UTF-8"
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    where = f"{source}, line {mark.line + 1}"
    if "nesting depth" in str(error):
        return f"{where}: a recipe may be nested at most {MAX_DEPTH} deep"
    if "\t" in line[: mark.column + 1]:
        return f"{where}: a tab before {line.split(':')[0].strip()!r}; YAML is indented with spaces only"
    context = getattr(error, "context_mark", None)
    begun = f", in what begins on line {context.line + 1}" if context and context.line != mark.line else ""
    advice = "; inside { } or [ ], put quotes around a value with ${...}" if "${" in line else ""
    return f"{where}: not valid YAML: {getattr(error, 'problem', '')}{begun}{advice}"


class _Builder:
    """Turns nodes into data, counting what aliases repeat."""

    def __init__(self, source: str, mistakes: list[str]) -> None:
        self.source = source
        self.mistakes = mistakes
        self.marks: dict[Keys, Mark] = {}
        self.values = 0
        self.characters = 0

    def build(self, node: yaml.Node, keys: Keys, depth: int = 0) -> Any:
        self.values += 1
        self.characters += len(node.value) + (len(keys[-1]) if keys else 0)
        if self.values > MAX_VALUES or self.characters > 2 * MAX_BYTES or depth > MAX_DEPTH:
            raise InputError(
                f"{self._where(node)}: with its aliases written out, a recipe may have at most {MAX_VALUES:,} values "
                f"and {2 * MAX_BYTES:,} characters, nested at most {MAX_DEPTH} deep"
            )
        if isinstance(node, yaml.ScalarNode):
            value = node.value if node.style else scalar(node.value.strip())
            if type(value) in (int, float):
                self.marks[keys] = self.marks.get(keys, Mark())._replace(spelling=node.value.strip())
            return value
        if isinstance(node, yaml.SequenceNode):
            return [self.build(item, (*keys, str(index)), depth + 1) for index, item in enumerate(node.value)]
        return self._mapping(node, keys, depth)

    def _mapping(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key_node, value_node in node.value:
            key = key_node.value
            if not isinstance(key, str):
                raise InputError(f"{self._where(key_node)}: a key must be a word, not a list or mapping")
            place = (*keys, key)
            if key == "<<":
                merged = self._merged(value_node, keys, depth) | merged
            elif key in own:
                first = self.marks[place].line
                self.mistakes.append(f"{self._where(key_node)}: {dotted(place)}: already set on line {first}; keep one")
            else:
                self.marks[place] = Mark(key_node.start_mark.line + 1)
                own[key] = self.build(value_node, place, depth + 1)
        return merged | own

    def _merged(self, node: yaml.Node, keys: Keys, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        for part in node.value if isinstance(node, yaml.SequenceNode) else [node]:
            if not isinstance(part, yaml.MappingNode):
                raise InputError(f"{self._where(part)}: `<<` takes a mapping or a list of mappings")
            merged = self.build(part, keys, depth + 1) | merged
        return merged

    def _where(self, node: yaml.Node) -> str:
        return f"{self.source}, line {node.start_mark.line + 1}"
