"""A CUDA device for machines that have none. The arithmetic is the CPU's, and the rules about placement are CUDA's.

Memory that would be on the GPU carries a mark. Mixing marked and unmarked tensors fails, as does handing a marked one
to NumPy, and each call that would wait for the GPU warns as `torch.cuda.set_sync_debug_mode` does.
"""

import warnings
from contextlib import ExitStack, contextmanager, nullcontext
from unittest import mock

import numpy as np
import torch
from torch import Tensor
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

WAIT = "called a synchronizing CUDA operation"
CUDA, CPU = torch.device("cuda", 0), torch.device("cpu")
# The host needs a value, or the size of the result depends on the values.
READS = {"item", "tolist", "__bool__", "__int__", "__float__", "__index__", "equal", "allclose"}
READS |= {"nonzero", "argwhere", "unique", "masked_select", "bincount", "linalg_solve", "linalg_inv", "inverse"}
FROM_DATA = {"tensor", "as_tensor", "asarray"}
_Generator, _group_tensors = torch.Generator, torch._C._group_tensors_by_device_and_dtype


def is_on_gpu(x):
    return isinstance(x, Tensor) and getattr(x.untyped_storage(), "on_gpu", False)


def _mark(result):
    for x in tree_leaves(result):
        if isinstance(x, Tensor):
            x.untyped_storage().on_gpu = True
    return result


def _wait():
    warnings.warn(WAIT, stacklevel=4)


def _grouped(lists, with_indices):
    """PyTorch's optimisers and its clipping ask C++ where their tensors are."""
    groups = _group_tensors(lists, with_indices).items()
    return {(CUDA if is_on_gpu(group[0][0][0]) else device, dtype): group for (device, dtype), group in groups}


class Generator(_Generator):
    def __new__(cls, device="cpu"):
        return super().__new__(cls)

    def __init__(self, device="cpu"):
        self.place = CUDA if torch.device(device).type == "cuda" else CPU

    @property
    def device(self):
        return self.place


class _Placement(TorchFunctionMode):
    def __torch_function__(self, function, types, args=(), kwargs=None):
        kwargs, name = dict(kwargs or {}), function.__name__
        if name == "__get__":
            if not is_on_gpu(args[0]):
                return function(*args)
            return {"device": CUDA, "is_cuda": True, "is_cpu": False}.get(
                function.__self__.__name__, _mark(function(*args))
            )
        if name == "_parse_to":
            return function(*args, **kwargs)
        if name == "pin_memory":
            assert not is_on_gpu(args[0]), "only a tensor on the host can be pinned"
            pinned = args[0].clone()
            pinned.untyped_storage().pinned = True
            return pinned
        if name in ("to", "cpu"):
            return self.move(name, args, kwargs)
        if name == "copy_":
            self.cross(args[1], is_on_gpu(args[0]), kwargs.get("non_blocking", False))
            return function(*args, **kwargs)
        tensors = [x for x in tree_leaves((args, kwargs)) if isinstance(x, Tensor)]
        to_gpu = any(map(is_on_gpu, tensors))
        if (device := kwargs.get("device")) is not None:
            to_gpu = torch.device(device).type == "cuda"
            kwargs["device"] = CPU if to_gpu else device
            if name in FROM_DATA and to_gpu != is_on_gpu(args[0]):
                _wait()
                result = function(*args, **kwargs).clone()
                return _mark(result) if to_gpu else result
        elif to_gpu:
            self.check(name, args, tensors)
        if (generator := kwargs.get("generator")) and (generator.device == CUDA) != to_gpu:
            raise RuntimeError(f"{name}: the generator is on another device than the result")
        result = function(*args, **kwargs)
        return _mark(result) if to_gpu else result

    def check(self, name, args, tensors):
        if name in ("numpy", "__array__"):
            raise TypeError("can't convert a cuda tensor to numpy")
        if name in ("__getitem__", "__setitem__"):
            self.check_indexing(*args)
        elif name in READS or (name == "where" and len(args) == 1):
            _wait()
        elif name not in ("_has_compatible_shallow_copy_type", "__set__") and any(
            x.ndim and not is_on_gpu(x) for x in tensors
        ):
            raise RuntimeError(f"{name}: expected all tensors to be on the same device")

    def check_indexing(self, x, index, value=None):
        parts = index if isinstance(index, tuple) else (index,)
        arrays = [part for part in parts if isinstance(part, Tensor | np.ndarray | list | range)]
        if not is_on_gpu(x) and any(map(is_on_gpu, arrays)):
            raise RuntimeError("a tensor on the host cannot be indexed by one on the GPU")
        if isinstance(value, Tensor) and value.ndim and is_on_gpu(value) != is_on_gpu(x):
            if arrays:
                raise RuntimeError("index_put: expected all tensors to be on the same device")
            _wait()
        fills = value is not None and not isinstance(value, Tensor)
        if any(not is_on_gpu(part) or (part.dtype == torch.bool and not fills) for part in arrays):
            _wait()

    def move(self, name, args, kwargs):
        x, *rest = args
        if name == "cpu":
            device, dtype, non_blocking = CPU, None, False
        elif rest and isinstance(rest[0], Tensor):
            device, dtype, non_blocking = CUDA if is_on_gpu(rest[0]) else rest[0].device, rest[0].dtype, False
        else:
            device, dtype, non_blocking, _ = torch._C._nn._parse_to(*rest, **kwargs)
        to_gpu = is_on_gpu(x) if device is None else device.type == "cuda"
        self.cross(x, to_gpu, non_blocking)
        result = x.to(CPU if to_gpu else device, dtype, copy=to_gpu != is_on_gpu(x))
        return _mark(result) if to_gpu else result

    def cross(self, source, to_gpu, non_blocking):
        is_queued = non_blocking and (not to_gpu or getattr(source.untyped_storage(), "pinned", False))
        if to_gpu != is_on_gpu(source) and not is_queued:
            _wait()


class Graph(TorchDispatchMode):
    """Replays the operations, on the same memory and without the Python around them.

    A real recording computes nothing. This one does, so it stands for the first replay.
    """

    def __init__(self):
        super().__init__()
        self.operations, self.replays = [], 0

    def register_generator_state(self, generator):
        assert generator.device == CUDA

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        result = operation(*args, **(kwargs or {}))
        if not operation.is_view:
            self.operations.append((operation, args, kwargs or {}, result))
        return result

    def replay(self):
        self.replays += 1
        with torch.no_grad(), torch._C.DisableTorchFunction():
            for operation, args, kwargs, held in self.operations if self.replays > 1 else ():
                for old, new in zip(tree_leaves(held), tree_leaves(operation(*args, **kwargs)), strict=True):
                    if isinstance(old, Tensor):
                        old.copy_(new)


@contextmanager
def simulated_cuda():
    replaced = {
        "torch.Generator": Generator,
        "torch._C._group_tensors_by_device_and_dtype": _grouped,
        "torch.cuda.device_count": lambda: 1,
        "torch.cuda.is_bf16_supported": lambda **_: False,
        "torch.cuda.set_sync_debug_mode": lambda mode: None,
        "torch.cuda.CUDAGraph": Graph,
        "torch.cuda.graph": lambda graph: graph,
        "torch.cuda.device": nullcontext,
    }
    with ExitStack() as stack:
        for name, value in replaced.items():
            stack.enter_context(mock.patch(name, value))
        stack.enter_context(_Placement())
        yield
