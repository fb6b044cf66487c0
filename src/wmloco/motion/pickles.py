"""Reading a pickle of NumPy arrays without running any code that it names, NumPy's own included."""

import io
import pickle
from typing import Any

import numpy as np

from wmloco.errors import WmlocoError


class _Type:
    """Stands in for `numpy.dtype`."""

    def __init__(self, code: str, *_: object) -> None:
        self.code, self.order = code, "="

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.order = state[1]


class _Array:
    """Stands in for `numpy.ndarray`. Any array but one of numbers has the value None."""

    value: np.ndarray | None = None

    def __init__(self, *_: object) -> None:
        """NumPy makes an empty array, and then gives it its state."""

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, kind, fortran, data = state[-4:]
        self.value = _from_buffer(data, kind, shape, "F" if fortran else "C").value


def _from_buffer(data: bytes, kind: _Type, shape: tuple[int, ...] = (), order: Any = "C", *_: object) -> _Array:
    array = _Array()
    if kind.code[0] in "fiu":
        array.value = np.frombuffer(data, kind.order + kind.code).reshape(shape, order=order)
    return array


_STAND_INS = {
    ("numpy", "dtype"): _Type,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda kind, data: _from_buffer(data, kind),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    ("_codecs", "encode"): lambda text, _: text.encode("latin-1"),  # how protocol 2 writes bytes
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if stand_in := _STAND_INS.get((module.replace("._core", ".core"), name)):
            return stand_in
        raise WmlocoError(f"this pickle would run {module}.{name}; only NumPy arrays and plain values are read")


def read_arrays(data: bytes) -> dict[str, np.ndarray]:
    """The numbers and the arrays of numbers in a pickled dict."""
    try:
        contents = _Unpickler(io.BytesIO(data)).load()
    except WmlocoError:
        raise
    except Exception:  # a damaged pickle can raise anything
        raise WmlocoError("not a whole pickle") from None
    if not isinstance(contents, dict):
        raise WmlocoError("this pickle does not hold a dict")
    values = {name: item.value if isinstance(item, _Array) else item for name, item in contents.items()}
    return {name: np.asarray(value) for name, value in values.items() if isinstance(value, np.ndarray | int | float)}
