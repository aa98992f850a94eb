"""Writes the folder for a robot's runtime: graphs with one input each, prompts as arrays, and one YAML file."""

import io
import json
import os
import sys
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import rlx
from rlx_export import _files
from rlx_export._export import exportable, require_libraries, traced
from rlx_prompts import Prompt

_NAMES = _POLICY, _ENCODER, _PROMPTS, _MODEL, _CONFIG = (
    "policy.onnx",
    "encoder.onnx",
    "prompts.npz",
    "model.xml",
    "deploy.yaml",
)
_HEADER = "# Written by rlx export. Units are SI, and docs/export.md of rlx defines the keys.\n"


def export_deploy(
    run: rlx.Run, folder: str | os.PathLike[str], prompts: Sequence[Prompt] = (), *, overwrite: bool = False
) -> float:
    """Returns the largest difference between the graphs and the agent. The prompts are of the run's `Prompter`.

    Without `overwrite`, an earlier export is replaced only if none of its prompts or edits would be lost.
    """
    path = destination(run, folder, overwrite)
    _, earlier = _earlier_export(path)
    if not overwrite and (lost := [name for name in earlier if name not in [prompt.name for prompt in prompts]]):
        raise rlx.InputError(f"{path} holds the prompts {', '.join(lost)}. Ask for them again, or add --overwrite")
    graph = traced(run)
    weights = graph.metadata["weights_hash"]

    from rlx_export import _onnx_graph

    policy, encoder = _onnx_graph.split(graph.content, {"weights_hash": json.dumps(weights)})
    (actions,), (codes,) = map(_onnx_graph.compute, (policy, encoder), graph.inputs)
    difference = graph.verify(actions, codes, path)

    # The round trip leaves only plain values, and no shared ones for YAML to write as aliases.
    metadata = json.loads(json.dumps(graph.metadata))
    contents = {_POLICY: policy, _ENCODER: encoder}
    entries, arrays = _plain(prompts)
    if prompts:
        contents[_PROMPTS] = _archive(arrays | {"weights_hash": np.frombuffer(bytes.fromhex(weights), np.uint8)})
    if "mjcf" in metadata:
        contents[_MODEL] = metadata.pop("mjcf").encode()
    unsensed, warning = _unsensed(metadata)
    period = metadata["control_period"]
    config = {key: metadata[key] for key in ("format_version", "env", "weights_hash")} | {
        "files": list(contents),
        "unsensed": unsensed,
        "warning": warning,
        "prompts": entries,
        "control_rate": period and round(1 / period, 9),
        "control_period": period,
    }
    text = yaml.safe_dump(config | metadata, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    body = (_HEADER + text).encode()
    contents[_CONFIG] = body + _checksum_line([body, *(contents[name] for name in sorted(contents))])
    _files.write_together(path, contents, _earlier_export(path)[0])
    if warning:
        print(f"note: {warning}", file=sys.stderr)
    return difference


def destination(run: rlx.Run, folder: str | os.PathLike[str], overwrite: bool) -> Path:
    """Finds the mistakes that need no work."""
    require_libraries()
    path = _files.folder_destination(folder)
    if (names := _earlier_export(path)[0]) and not overwrite and _is_edited(path, names):
        raise rlx.InputError(f"{path} may have been edited since it was exported. Move it, or add --overwrite")
    exportable(run)
    return path


def _checksum_line(contents: Sequence[bytes]) -> bytes:
    return f"# checksum {zlib.crc32(b''.join(contents)):08x}\n".encode()


def _is_edited(folder: Path, names: Sequence[str]) -> bool:
    *body, last = (folder / _CONFIG).read_bytes().splitlines(keepends=True)
    return last != _checksum_line([*body, *((folder / name).read_bytes() for name in sorted(set(names) - {_CONFIG}))])


def _earlier_export(folder: Path) -> tuple[list[str], list[str]]:
    """The files to replace, and the names of their prompts. A file that no export wrote is the user's own."""
    try:
        config = yaml.safe_load((folder / _CONFIG).read_bytes())
        written = [_CONFIG, *config["files"]] if config["weights_hash"] else []
        prompts = [entry["name"] for entry in config["prompts"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError, RecursionError):
        written, prompts = [], []
    present = [name for name in _NAMES if os.path.lexists(folder / name)]
    if foreign := [name for name in present if name not in written or (folder / name).is_dir()]:
        raise rlx.InputError(
            f"{folder / foreign[0]} exists and is not of an earlier --deploy, so it is not replaced; "
            "move it, or choose another folder"
        )
    return present, prompts


def _plain(prompts: Sequence[Prompt]) -> tuple[list[dict[str, str]], dict[str, rlx.Array]]:
    """An entry for each prompt, and the arrays that the entries name."""
    entries, arrays = [], {}
    for index, prompt in enumerate(prompts):
        entries.append({"kind": prompt.kind, "name": prompt.name})
        for part, array in (("vectors", prompt.vectors), ("reference", prompt.reference)):
            if array is not None:
                entries[-1][part] = key = f"{part}_{index}"
                arrays[key] = np.ascontiguousarray(array, np.float32)
    return entries, arrays


def _archive(arrays: dict[str, Any]) -> bytes:
    stream = io.BytesIO()
    np.savez(stream, **arrays)
    return stream.getvalue()


def _unsensed(metadata: dict[str, Any]) -> tuple[list[str] | None, str | None]:
    """What the actor reads and a robot cannot sense, or None if the env does not say; and a warning of it."""
    groups = metadata["actor_groups"]
    read = list(dict.fromkeys(part["quantity"] for group in groups for part in metadata["observations"][group]))
    if "sensed" not in metadata:
        return None, f"The env does not say what a real robot senses. Check that yours has {', '.join(read)}."
    if unsensed := [quantity for quantity in read if quantity not in metadata["sensed"]]:
        return unsensed, (
            f"The actor reads what a real robot cannot sense: {', '.join(unsensed)}. "
            "It cannot run on hardware without an estimator of each."
        )
    return [], None
