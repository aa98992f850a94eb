import tracemalloc
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as arrays

import rlx
from rlx._storage.checkpoints import fingerprint, read_state, write_state

DTYPES = ["bool", "uint8", "int16", "int64", "uint64", "float16", "float32", "float64", ">f4"]
ARRAYS = arrays.arrays(st.sampled_from(DTYPES), arrays.array_shapes(min_dims=0, min_side=0, max_side=3))
KEYS = st.sampled_from(["a", "b", "a/b", "$array", "$dict", "$float", "__metadata__", "é", ""])
VALUES = st.recursive(
    ARRAYS | ARRAYS.map(np.transpose) | st.none() | st.booleans() | st.integers() | st.floats() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
)


def exactly(value):
    if isinstance(value, np.ndarray):
        return value.dtype.name, value.shape, value.astype(value.dtype.name).tobytes()
    if isinstance(value, dict):
        return [(key, exactly(item)) for key, item in value.items()]
    return [exactly(item) for item in value] if isinstance(value, list) else repr(value)


@settings(max_examples=100, suppress_health_check=[HealthCheck.function_scoped_fixture, HealthCheck.too_slow])
@given(st.dictionaries(KEYS, VALUES))
def test_any_state_comes_back_as_it_was(state):
    path = Path("state.safetensors")
    assert write_state(path, state) == fingerprint(path)
    assert exactly(read_state(path)) == exactly(state)


def test_the_safetensors_library_reads_the_files():
    weights = np.arange(12, dtype=np.float32).reshape(3, 4)
    write_state(Path("agent.safetensors"), {"flags": np.array([True]), "net": {"w": weights.T}, "count": 2**100})
    tensors = safetensors.numpy.load_file("agent.safetensors")
    assert tensors.keys() == {"agent/flags", "agent/net/w"}
    np.testing.assert_array_equal(tensors["agent/net/w"], weights.T)


@pytest.mark.parametrize("columns", [slice(None), slice(1, None)], ids=["contiguous", "strided"])
@pytest.mark.parametrize("shape", [(4000, 1000), (2, 2_000_000)])
def test_a_large_view_is_written_and_read_without_a_copy(shape, columns):
    view = np.arange(np.prod(shape), dtype=np.float64).reshape(shape)[:, columns]
    tracemalloc.start()
    write_state(Path("replay.safetensors"), {"rows": view})
    stored = read_state(Path("replay.safetensors"))["rows"]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < view.nbytes / 4
    assert not stored.flags.writeable
    assert np.array_equal(stored, view)


@pytest.mark.parametrize("value", [object(), {1: 2}, np.array(["text"]), {3}])
def test_what_would_need_pickling_is_refused_by_name(value):
    with pytest.raises(rlx.RunError, match="cannot save agent/inner/0"):
        write_state(Path("agent.safetensors"), {"inner": [value]})
