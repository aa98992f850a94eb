"""PyTorch modules as ONNX graphs, above all the actor and the encoder as two independent halves of one."""

import logging
import os
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager

import onnx
import torch
from torch import Tensor, nn

import rlx

_INPUTS, _OUTPUTS, _BATCHES = ("actor_obs", "encoder_obs"), ("action", "code"), ("batch", "encoder_batch")
# The first that has both LayerNormalization and Mish, and the file version that came with it.
_OPSET, _IR_VERSION = 18, 8
_MAX_BYTES = 2_000_000_000


class _Halves(nn.Module):
    def __init__(self, networks: rlx.ExportedNetworks) -> None:
        super().__init__()
        self.actor, self.encoder = networks.actor, networks.encoder

    def forward(self, actor_obs: Tensor, encoder_obs: Tensor) -> tuple[Tensor, Tensor]:
        return self.actor(actor_obs), self.encoder(encoder_obs)


def build(networks: rlx.ExportedNetworks, inputs: tuple[rlx.Array, rlx.Array], metadata: Mapping[str, str]) -> bytes:
    """The content of the file. `inputs` are some rows for each half."""
    shapes = tuple({0: batch} for batch in _BATCHES)
    return serialized(_Halves(networks), dict(zip(_INPUTS, inputs, strict=True)), _OUTPUTS, metadata, shapes)


def serialized(
    module: nn.Module,
    inputs: Mapping[str, rlx.Array],
    outputs: Sequence[str],
    metadata: Mapping[str, str],
    dynamic_shapes: tuple[dict[int, str], ...] | None = None,
) -> bytes:
    if (size := sum(tensor.nbytes for tensor in module.state_dict().values())) > _MAX_BYTES:
        raise rlx.InputError(f"the networks take {size / 1e9:.1f} GB, and one ONNX file holds at most 2 GB")
    with _quiet_exporter():
        program = torch.onnx.export(
            module.eval(),
            tuple(map(torch.from_numpy, inputs.values())),
            input_names=list(inputs),
            output_names=outputs,
            dynamic_shapes=dynamic_shapes,
            opset_version=_OPSET,
            verbose=False,
        )
    assert program is not None
    model = program.model_proto
    graph = model.graph
    # The exporter's notes hold paths of this machine, and are all that needs a newer file version.
    for item in (graph, *graph.node, *graph.input, *graph.output, *graph.value_info, *graph.initializer):
        item.ClearField("metadata_props")
    model.ir_version = _IR_VERSION
    onnx.helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


def split(content: bytes, metadata: Mapping[str, str]) -> list[bytes]:
    """The actor and the encoder as files of their own, each with one input."""
    whole = onnx.utils.Extractor(onnx.load_from_string(content))
    halves = [whole.extract_model([port], [output]) for port, output in zip(_INPUTS, _OUTPUTS, strict=True)]
    for half in halves:
        onnx.helper.set_model_props(half, dict(metadata))
    return [half.SerializeToString() for half in halves]


def compute(content: bytes, *inputs: rlx.Array) -> list[rlx.Array]:
    """All the outputs of a file, by ONNX Runtime."""
    return loaded(content)(*inputs)


def loaded(content: bytes) -> Callable[..., list[rlx.Array]]:
    """A file as a function from its inputs to all its outputs."""
    # Its official builds report their use over the network unless this is set before they load.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])
    names = [port.name for port in session.get_inputs()]
    return lambda *inputs: session.run(None, dict(zip(names, inputs, strict=True)))


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """It warns of torchvision's absence, deprecations and optimisations that it skips, on which no user can act."""
    levels = {logger: logger.level for logger in map(logging.getLogger, ("torch.onnx", "onnxscript"))}
    for logger in levels:
        logger.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            yield
    finally:
        for logger, level in levels.items():
            logger.setLevel(level)
