"""Converts PyTorch modules to ONNX, and runs the result."""

import json
import logging
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import onnx
import torch

import rlx
from rlx_export.controller import open_session

# The first opset that has both LayerNormalization and Mish, and the file version that came with it.
_OPSET, _IR_VERSION = 18, 8


def convert(
    module: torch.nn.Module,
    inputs: Mapping[str, rlx.Array],
    outputs: Sequence[str],
    metadata: Mapping[str, Any],
    batch_names: Sequence[str] = (),
) -> bytes:
    """The content of a file. Its shapes are those of `inputs`, but `batch_names` make their first axes dynamic."""
    if (size := sum(tensor.nbytes for tensor in module.state_dict().values())) > 2e9:
        raise rlx.InputError(f"the networks take {size / 1e9:.1f} GB, and one ONNX file holds at most 2 GB")
    # The exporter warns of torchvision's absence, deprecations and skipped optimisations, on which no user can act.
    for name in ("torch.onnx", "onnxscript"):
        logging.getLogger(name).setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore", category=FutureWarning):
        program = torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=tuple({0: name} for name in batch_names) or None,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold local paths, and are all that needs a newer file version.
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
    model.ir_version = _IR_VERSION
    onnx.helper.set_model_props(model, {key: json.dumps(value) for key, value in metadata.items()})
    return model.SerializeToString()


def load(content: bytes) -> Callable[..., list[rlx.Array]]:
    """A file as a function from its inputs to all its outputs."""
    session = open_session(content)
    names = [port.name for port in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))
