"""Long matrices of a version 5 to 7 MAT file, in pieces. SciPy can only load them whole."""

import struct
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from numpy.typing import NDArray

from spallwatch.readers.source import spans

LONG_VALUES = 2**21  # SciPy takes anything shorter
_MATRIX, _COMPRESSED = 14, 15
_NUMERIC_CLASSES, _COMPLEX_OR_LOGICAL = range(6, 16), 0x0A00
_TYPES = {
    1: "i1",
    2: "u1",
    3: "i2",
    4: "u2",
    5: "i4",
    6: "u4",
    7: "f4",
    9: "f8",
    12: "i8",
    13: "u8",
}


class _Variable:
    """The bytes of the variable that starts at this offset, inflated if need be."""

    def __init__(self, file: BinaryIO, offset: int) -> None:
        file.seek(offset)
        kind, size = struct.unpack("<II", file.read(8))
        self.end = offset + 8 + size
        self._file = file
        self._inflater = zlib.decompressobj() if kind == _COMPRESSED else None
        self.kind = struct.unpack("<II", self.read(8))[0] if self._inflater else kind

    def read(self, size: int) -> bytes:
        if self._inflater is None:
            data = self._file.read(size)
        else:
            data = b""
            while len(data) < size and not self._inflater.eof:
                packed = self._inflater.unconsumed_tail or self._file.read(2**18)
                data += (more := self._inflater.decompress(packed, size - len(data)))
                if not packed and not more:
                    break
        if len(data) < size:
            raise EOFError("a variable is cut short")
        return data

    def element(self) -> bytes:
        tag = self.read(8)
        kind, size = struct.unpack("<II", tag)
        if kind >> 16:  # up to four bytes share the tag
            return tag[4 : 4 + (kind >> 16)]
        return self.read(min(size + -size % 8, 4096))[:size]

    def header(self) -> tuple[str, tuple[int, ...]] | None:
        """The name and shape of a real numeric matrix, whose values follow."""
        if self.kind != _MATRIX:
            return None
        flags = int.from_bytes(self.element()[:4], "little")
        if flags & 0xFF not in _NUMERIC_CLASSES or flags & _COMPLEX_OR_LOGICAL:
            return None
        shape = tuple(np.frombuffer(self.element(), "<i4").tolist())
        return self.element().decode("latin-1"), shape


@dataclass(frozen=True)
class Matrix:
    path: Path
    offset: int
    shape: tuple[int, ...]

    def pieces(self, column: int) -> Iterator[NDArray[Any]]:
        """One signal along the longer axis. The values are stored column after column."""
        rows, columns = self.shape
        with self.path.open("rb") as file:
            variable = _Variable(file, self.offset)
            variable.header()
            dtype = np.dtype("<" + _TYPES[struct.unpack("<II", variable.read(8))[0]])
            if rows >= columns:
                for span in spans(column * rows):
                    variable.read((span.stop - span.start) * dtype.itemsize)
            first, stride = (0, 1) if rows >= columns else (column, rows)
            for span in spans(max(self.shape)):
                data = variable.read((span.stop - span.start) * stride * dtype.itemsize)
                yield np.frombuffer(data, dtype)[first::stride]


def long_matrices(path: Path) -> dict[str, Matrix]:
    found = {}
    with path.open("rb") as file:
        offset = 128 if file.read(128)[124:] == b"\0\1IM" else path.stat().st_size
        while offset + 8 < path.stat().st_size:
            variable = _Variable(file, offset)
            name, shape = variable.header() or ("", ())
            if len(shape) == 2 and shape[0] * shape[1] >= LONG_VALUES:
                found[name] = Matrix(path, offset, shape)
            offset = variable.end
    return found
