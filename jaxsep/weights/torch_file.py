"""Reading what `torch.save` wrote into NumPy, without PyTorch.

A pickle can call anything that it can name. This reader resolves only the names in `_ALLOWED`, each to a
small stand-in that builds plain data.
"""

import pickle
import zipfile
from collections import OrderedDict
from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

import jax.numpy as jnp
import numpy as np

from jaxsep.errors import UserError

_LEGACY_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {
    "Float": np.float32,
    "Double": np.float64,
    "Half": np.float16,
    "BFloat16": jnp.bfloat16,
    "Long": np.int64,
    "Int": np.int32,
}


def _tensor(storage: np.ndarray, offset: int, shape: tuple[int, ...], strides: tuple[int, ...], *_: Any) -> np.ndarray:
    # NumPy checks that the view lies within the buffer.
    item = storage.itemsize
    return np.ndarray(shape, storage.dtype, storage.view(np.uint8), offset * item, [s * item for s in strides])


class _NumberType:
    """Stands in for `numpy.dtype`, whose pickled state could ask for arrays of objects."""

    def __init__(self, code: str, *_: Any) -> None:
        self.dtype = np.dtype(code)

    def __setstate__(self, state: Any) -> None:
        """Little-endian is assumed."""


def _scalar(kind: _NumberType, data: bytes) -> Any:
    return np.frombuffer(data, kind.dtype).item()


_ALLOWED: dict[str, Any] = {
    "collections.OrderedDict": OrderedDict,
    "torch._utils._rebuild_tensor_v2": _tensor,
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.torch_version.TorchVersion": str,
    "numpy.dtype": _NumberType,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy._core.multiarray.scalar": _scalar,
    "_codecs.encode": lambda text, _: text.encode("latin1"),
} | {f"torch.{name}Storage": name for name in _STORAGES}


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes], allocate: Callable[[str, int], bytearray]) -> None:
        super().__init__(file)
        self.allocate = allocate
        self.storages: dict[str, np.ndarray] = {}

    def find_class(self, module: str, name: str) -> Any:
        if (allowed := _ALLOWED.get(f"{module}.{name}")) is None:
            raise UserError(f"refusing to load {module}.{name}; save only model.serialize(), with plain infos")
        # A fresh function each time, since a pickle can also set attributes on what it is given.
        if allowed is str:
            return type("Text", (str,), {})
        return (lambda *args: allowed(*args)) if callable(allowed) else allowed

    def persistent_load(self, reference: Any) -> np.ndarray:
        _, kind, key, _, count, *_ = reference
        if key not in self.storages:
            dtype = np.dtype(_STORAGES[kind])
            self.storages[key] = np.frombuffer(self.allocate(key, count * dtype.itemsize), dtype)
        return self.storages[key]


def read_torch_file(path: Path) -> Any:
    """The saved object, with arrays for tensors. Reads the zip format and the one before PyTorch 1.6."""
    budget = path.stat().st_size

    def allocate(size: int) -> bytearray:
        nonlocal budget
        if (budget := budget - size) < 0:
            raise ValueError("it claims more data than it holds")
        return bytearray(size)

    with path.open("rb") as file:
        try:
            is_zip = file.read(2) == b"PK"
            file.seek(0)
            return (_read_zip if is_zip else _read_legacy)(file, allocate)
        except UserError as error:
            raise UserError(f"{path}: {error}") from None
        except Exception as error:  # unpickling damaged bytes can raise anything
            raise UserError(f"{path} is truncated, or is not a file that torch.save wrote") from error


def _read_zip(file: IO[bytes], allocate: Callable[[int], bytearray]) -> Any:
    with zipfile.ZipFile(file) as archive:
        (index,) = (name for name in archive.namelist() if name.endswith("/data.pkl"))

        def read(key: str, size: int) -> bytearray:
            with archive.open(f"{index.removesuffix('.pkl')}/{key}") as member:
                return _fill(allocate(size), member)

        with archive.open(index) as pickled:
            return _Unpickler(pickled, read).load()


def _read_legacy(file: IO[bytes], allocate: Callable[[int], bytearray]) -> Any:
    """Five pickles (magic, version, system, contents, order), then each storage after its length."""

    def reader() -> _Unpickler:
        return _Unpickler(file, lambda _, size: allocate(size))

    if reader().load() != _LEGACY_MAGIC:
        raise ValueError("wrong magic number")
    reader().load(), reader().load()
    main = reader()
    contents = main.load()
    for key in reader().load():
        file.read(8)
        _fill(main.storages[key].view(np.uint8), file)
    return contents


def _fill(buffer: Any, file: Any) -> Any:
    if file.readinto(buffer) != len(buffer):
        raise EOFError
    return buffer
