"""`rlx export --deploy`: a folder with two graphs, prompts as arrays, the model, and one YAML file."""

import io
import json
import os
import tempfile
import zlib
from collections.abc import Iterable, Mapping
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np
import yaml

import rlx
from rlx_export._checks import require_libraries
from rlx_prompts import Prompt, destination
from rlx_protocols import ExportsTeamPolicy

_CONFIG = "deploy.yaml"
_NAMES = ("policy.onnx", "encoder.onnx", "prompts.npz", "model.xml", _CONFIG)
_HEADER = "# Written by rlx export. Units are SI, and docs/export.md of rlx defines the keys.\n"


def export_deploy(
    run: rlx.Run,
    folder: str | os.PathLike[str],
    prompts: Iterable[Prompt] = (),
    *,
    for_simulation: bool = False,
    overwrite: bool = False,
) -> float:
    """Does what `rlx export --deploy` does, and returns the largest difference between the graphs and the agent."""
    require_libraries("onnx", "onnxruntime", "onnxscript")
    from rlx_export._policy import Policy

    if not os.fspath(folder):
        raise rlx.InputError("the name of the folder is empty")
    path = destination(Path(folder, _CONFIG)).parent
    old_files, old_prompts = _earlier_export(path, overwrite)
    if isinstance(run.agent, ExportsTeamPolicy):
        raise rlx.InputError(f"{run.folder}: a team's policy is exported as one file; use --onnx FILE")
    policy = Policy(run)
    unsensed, warning = _unsensed(policy.metadata)
    if unsensed and not for_simulation:
        raise rlx.InputError(f"{warning} Add --for-simulation to export it all the same.")
    with closing(run.make_env(0, num_envs=1)) as env:
        entries, arrays = _pack(prompts, env, policy.metadata["weights_hash"])
    if lost := [name for name in old_prompts if name not in [entry["name"] for entry in entries]]:
        raise rlx.InputError(f"{path} holds the prompts {', '.join(lost)}. Ask for them again, or add --overwrite")

    (actor, encoder), difference = policy.as_two_files()
    # The round trip leaves only plain values, and no shared ones for YAML to write as aliases.
    metadata = json.loads(json.dumps(policy.metadata))
    contents = {"policy.onnx": actor, "encoder.onnx": encoder} | ({"prompts.npz": arrays} if entries else {})
    if "mjcf" in metadata:
        contents["model.xml"] = metadata.pop("mjcf").encode()
    rate = metadata["control_period"] and round(1 / metadata["control_period"], 9)
    config = {
        "files": list(contents),
        "unsensed": unsensed,
        "warning": warning,
        "prompts": entries,
        "control_rate": rate,
    }
    text = yaml.safe_dump(config | metadata, sort_keys=False, default_flow_style=None, allow_unicode=True, width=120)
    contents[_CONFIG] = (_HEADER + text).encode()
    contents[_CONFIG] += _checksum_line(contents)
    _write(path, contents, old_files)
    if warning:
        rlx.notify(warning)
    if not entries:
        rlx.notify("The folder holds no prompts. Add some with --reward, --goal or --track.")
    return difference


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


def _pack(prompts: Iterable[Prompt], env: rlx.Env, weights_hash: str) -> tuple[list[dict[str, Any]], bytes]:
    """An entry for each prompt, and an NPZ file of the arrays that the entries name."""
    entries: list[dict[str, Any]] = []
    arrays: dict[str, Any] = {"weights_hash": np.frombuffer(bytes.fromhex(weights_hash), np.uint8)}
    for index, prompt in enumerate(prompts):
        if prompt.weights_hash != weights_hash:
            raise rlx.InputError(f"the prompt {prompt.name} was made with other weights")
        if prompt.place:
            raise rlx.InputError(f"the prompt {prompt.name} steers by the robot's position, so it cannot be exported")
        entries.append({"kind": prompt.kind, "name": prompt.name, "targets": prompt.targets(env)})
        for part, array in ("vectors", prompt.vectors), ("reference", prompt.reference):
            if array is not None:
                entries[-1][part] = key = f"{part}_{index}"
                arrays[key] = np.ascontiguousarray(array, np.float32)
    np.savez(file := io.BytesIO(), **arrays)
    return entries, file.getvalue()


def _checksum_line(contents: Mapping[str, bytes]) -> bytes:
    """The last line of deploy.yaml, by which a later export knows that no file was edited."""
    return f"# checksum {zlib.crc32(b''.join(contents[name] for name in sorted(contents))):08x}\n".encode()


def _earlier_export(folder: Path, overwrite: bool) -> tuple[list[str], list[str]]:
    """The files to replace, and the prompts that must not be lost. Refuses to replace the user's own work."""
    try:
        config = yaml.safe_load((folder / _CONFIG).read_bytes())
        exported, prompts = [_CONFIG, *config["files"]], [entry["name"] for entry in config["prompts"]]
    except (OSError, yaml.YAMLError, KeyError, TypeError, ValueError):
        exported, prompts = [], []
    present = [name for name in _NAMES if os.path.lexists(folder / name)]
    if foreign := [folder / name for name in present if name not in exported or not (folder / name).is_file()]:
        raise rlx.InputError(
            f"{foreign[0]} exists and is not of an earlier --deploy; move it, or choose another folder"
        )
    if overwrite or not present:
        return present, []
    contents = {name: (folder / name).read_bytes() for name in present}
    *body, last = contents[_CONFIG].splitlines(keepends=True)
    if last != _checksum_line(contents | {_CONFIG: b"".join(body)}):
        raise rlx.InputError(f"{folder} may have been edited since it was exported. Move it, or add --overwrite")
    return present, prompts


def _write(folder: Path, contents: Mapping[str, bytes], old_files: list[str]) -> None:
    """Writes all files before it replaces any, so that a full disk leaves the folder as it was."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".export-", dir=folder) as new:
            for name, content in contents.items():
                rlx.replace_file(Path(new, name), content)
            for name in contents:
                Path(new, name).replace(folder / name)
        for name in old_files - contents.keys():
            (folder / name).unlink()
    except OSError as error:
        raise rlx.RunError(f"cannot write {folder}: {error.strerror}") from None
