"""Resolves `${key}` and `${oc.env:NAME}` with OmegaConf, after measuring what they would expand to."""

import copy
import os
import re
from dataclasses import dataclass, field, replace
from typing import Any

from omegaconf import OmegaConf
from omegaconf.errors import OmegaConfBaseException

from rlx._messages import refuse
from rlx._recipes.layers import Draft
from rlx._yaml.reading import MAX_BYTES, MAX_DEPTH
from rlx._yaml.tree import Keys, children, leaves, put, reach

MAX_REFERENCES = 2_000

_OPENING = re.compile(r"(?<!\\)(?:\\\\)*\$\{\s*(?:(?P<key>[\w.\[\]-]+)\s*\}|oc\.env\s*:\s*(?P<variable>\w+)\s*[,}])?")


@dataclass
class Resolved:
    """A recipe with real values in place of its interpolations."""

    data: dict[str, Any]
    hidden: dict[Keys, str] = field(default_factory=dict)
    """The values that depend on the environment, as they were written."""
    variables: dict[str, str] = field(default_factory=dict)
    """The environment variables that were read."""
    failed: set[Keys] = field(default_factory=set)
    """Where a mistake has been recorded already."""


@dataclass(frozen=True)
class _Expansion:
    references: int = 0
    characters: int = 0
    variables: frozenset[str] = frozenset()


class _UnresolvableError(Exception):
    """An interpolation that must not be handed to OmegaConf."""


def resolve(draft: Draft) -> Resolved:
    """Resolves what can be resolved, and records the rest as mistakes."""
    resolved = Resolved(copy.deepcopy(draft.data))
    measured: dict[Keys, _Expansion] = {}
    total = _Expansion()
    wanted = {}
    for keys, text in leaves(draft.data):
        if text == "???":
            draft.blame(keys, "has no value yet; give one in the recipe or as an override")
            resolved.failed.add(keys)
        elif isinstance(text, str) and "${" in text:
            wanted[keys] = text
            try:
                total = _sum([total, _measure(draft.data, keys, (), measured)])
            except _UnresolvableError as error:
                draft.blame(keys, str(error))
                refuse(draft.mistakes)
    if not wanted:
        return resolved

    resolved.variables = {name: os.environ[name] for name in total.variables if name in os.environ}
    try:
        config = OmegaConf.create(draft.data)
    except OmegaConfBaseException as error:
        draft.blame(tuple(str(error.full_key).split(".")), f"cannot be read: {str(error).splitlines()[0]}")
        refuse(draft.mistakes)
    for keys, text in wanted.items():
        try:
            put(resolved.data, keys, _select(config, keys))
        except OmegaConfBaseException as error:
            draft.blame(keys, f"cannot resolve {text}: {str(error).splitlines()[0]}")
            resolved.failed.add(keys)
        if measured[keys].variables:
            resolved.hidden[keys] = text
        if (whole := _OPENING.fullmatch(text)) and whole["key"]:
            # A path that is copied stays relative to the file that spelt it out.
            origin = draft.origin(keys)
            draft.origins[keys] = replace(origin, folder=draft.origin(_target(keys, whole["key"])).folder)
    return resolved


def escaped(text: str) -> str:
    """Text that reads back as itself and not as an interpolation."""
    return re.sub(r"(?<!\\)(\\*)\$\{", r"\1\1\\${", text)


def _select(config: Any, keys: Keys) -> Any:
    for key in keys:
        config = config[int(key) if OmegaConf.is_list(config) else key]
    return OmegaConf.to_container(config, resolve=True) if OmegaConf.is_config(config) else config


def _target(keys: Keys, reference: str) -> Keys:
    dots = len(reference) - len(reference.lstrip("."))
    return (*(keys[:-dots] if dots else ()), *re.findall(r"[\w-]+", reference))


def _measure(data: Any, keys: Keys, chain: tuple[Keys, ...], measured: dict[Keys, _Expansion]) -> _Expansion:
    if keys in measured:
        return measured[keys]
    if keys in chain:
        raise _UnresolvableError("its interpolation leads back to itself")
    if len(chain) > MAX_DEPTH:
        raise _UnresolvableError(f"interpolations may be chained at most {MAX_DEPTH} deep")
    value = reach(data, keys)[1]
    if isinstance(value, str) and "${" in value and value.count("{") + value.count("[") > MAX_DEPTH:
        raise _UnresolvableError(f"a value with interpolations may open at most {MAX_DEPTH} braces and brackets")
    inner = [(*keys, key) for key in children(value)]
    parts = [_Expansion(characters=len(value) if isinstance(value, str) else 50)]
    for opening in _OPENING.finditer(value) if isinstance(value, str) else ():
        if not (opening["key"] or opening["variable"]):
            raise _UnresolvableError("an interpolation is ${dotted.key}, ${oc.env:NAME} or ${oc.env:NAME,default}")
        parts.append(_Expansion(1, 0, frozenset(filter(None, [opening["variable"]]))))
        if opening["key"]:
            target = _target(keys, opening["key"])
            reached, found = reach(data, target)
            if reached == target or isinstance(found, str):
                inner.append(reached)
    measured[keys] = _sum(parts + [_measure(data, place, (*chain, keys), measured) for place in inner])
    return measured[keys]


def _sum(parts: list[_Expansion]) -> _Expansion:
    total = _Expansion(
        sum(part.references for part in parts),
        sum(part.characters for part in parts),
        frozenset().union(*(part.variables for part in parts)),
    )
    if total.references > MAX_REFERENCES or total.characters > MAX_BYTES:
        raise _UnresolvableError(
            f"interpolations may expand to at most {MAX_REFERENCES:,} references and {MAX_BYTES:,} characters"
        )
    return total
