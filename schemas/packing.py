"""MessagePack with NumPy arrays: the encoding of agents' state and of models."""

import functools
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np

T = TypeVar("T")
_NUMBER_KINDS = "biufc"


@functools.lru_cache(maxsize=64)
def _name_of(dtype: np.dtype) -> str:
    if dtype.kind not in _NUMBER_KINDS:
        raise NotImplementedError(f"an array of {dtype} is not plain data")
    return dtype.str


@functools.lru_cache(maxsize=64)
def _dtype_of(kind: Any, name: str) -> np.dtype:
    if kind is not np.ndarray and get_origin(kind) is not np.ndarray:
        raise NotImplementedError(f"{kind} is not plain data")
    if (dtype := np.dtype(name)).kind not in _NUMBER_KINDS:
        raise ValueError(f"arrays of {dtype} are not stored")
    return dtype


def _to_plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return _name_of(value.dtype), value.shape, value.tobytes()
    if isinstance(value, np.generic):
        return value.item()
    raise NotImplementedError(f"{type(value).__name__} is not plain data")


def _from_plain(kind: Any, value: Any) -> Any:
    name, shape, data = value
    return np.frombuffer(data, _dtype_of(kind, name)).reshape(shape).copy()


pack = msgspec.msgpack.Encoder(enc_hook=_to_plain).encode


@functools.cache
def _decoder(kind: Any) -> msgspec.msgpack.Decoder:
    return msgspec.msgpack.Decoder(kind, dec_hook=_from_plain)


def unpack(data: bytes, kind: type[T]) -> T:
    """The inverse of `pack`. Raises `msgspec.DecodeError` where the data is not of that kind."""
    return _decoder(kind).decode(data)  # type: ignore[arg-type]
