"""Signs that a file's writer has only paused."""

import os
import re
import struct
import zipfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import numpy as np
import psutil

_NO_LENGTH = "has a header whose length is not filled in"
_NO_END = "lacks its end"
_TAIL_BYTES = 4096
_W64_HEADER_BYTES = 160  # at most, and less than the shortest measurement with its header
_CUT_ROW = re.compile(rb'[\r\n][ \t"]*[-+.\d][^\r\n]*\Z|\0\Z')  # Zeros are space set aside.


def open_for_writing() -> set[str]:
    """The files that this machine's processes are writing, as far as this user may see them."""
    return {
        file.path
        for process in psutil.process_iter(["open_files"])
        for file in process.info["open_files"] or ()
        if getattr(file, "mode", "r") != "r"  # Only Linux gives the mode.
    }


def sign_in_content(path: Path) -> str | None:
    """How the file shows that it is incomplete, in words that follow its name."""
    # Reading the file reports any other fault.
    with suppress(OSError), path.open("rb") as file:
        if not (size := os.fstat(file.fileno()).st_size):
            return "is empty"
        try:
            return _CHECKS.get(path.suffix.lower(), _text)(file, size)
        except struct.error:
            return "ends inside a header"
    return None


def _short_of(stated: int, size: int) -> str | None:
    return f"has {size:,} of the {stated:,} bytes that it states" if size < stated else None


def _unpack(file: BinaryIO, at: int, layout: str) -> tuple:
    file.seek(at)
    return struct.unpack(layout, file.read(struct.calcsize(layout)))


def _tail(file: BinaryIO, size: int) -> bytes:
    file.seek(max(0, size - _TAIL_BYTES))
    return file.read(_TAIL_BYTES)


def _text(file: BinaryIO, size: int) -> str | None:
    return "ends in the middle of a line" if _CUT_ROW.search(_tail(file, size)) else None


def _wav(file: BinaryIO, size: int) -> str | None:
    (magic,) = _unpack(file, 0, "4s")
    if magic == b"riff":  # Wave64 gives the file's length after a GUID.
        (stated,) = _unpack(file, 16, "<Q")
        return _short_of(stated, size) if _W64_HEADER_BYTES < stated < 2**62 else _NO_LENGTH
    if magic not in (b"RIFF", b"RIFX", b"RF64"):
        return None
    at, chunk = 12, ">4sI" if magic == b"RIFX" else "<4sI"
    name, length = _unpack(file, at, chunk)
    while name != b"data":
        if not name.strip(b"\0"):
            return _NO_END
        at += 8 + length + length % 2
        name, length = _unpack(file, at, chunk)
    if magic == b"RF64":  # Its first chunk, ds64, holds the length.
        (length,) = _unpack(file, 28, "<Q")
    # Recorders leave zero or the largest number there until they close the file.
    if length == 0 or (magic != b"RF64" and length >= 0x7FFF_0000 > size):
        return _NO_LENGTH
    return _short_of(at + 8 + length, size)


def _flac(file: BinaryIO, size: int) -> str | None:
    import soundfile

    magic, stream_info = _unpack(file, 0, ">4s14xQ")
    if magic != b"fLaC":
        return None
    if not (frames := stream_info % 2**36):
        return _NO_LENGTH
    file.seek(0)
    with suppress(soundfile.SoundFileError), soundfile.SoundFile(file) as sound:
        sound.seek(frames - 1)
        if len(sound.read(1)):
            return None
    return _NO_END


def _npy(file: BinaryIO, size: int) -> str | None:
    magic, version = _unpack(file, 0, "6sBx")
    if magic != b"\x93NUMPY":
        return None
    npy = np.lib.format
    read_header = npy.read_array_header_1_0 if version == 1 else npy.read_array_header_2_0
    try:
        shape, _, kind = read_header(file)
    except Exception:  # A damaged header raises any of the errors of Python's parser.
        return "ends inside a header" if file.tell() == size else None
    return _short_of(file.tell() + int(np.prod(shape)) * kind.itemsize, size)


def _mat(file: BinaryIO, size: int) -> str | None:
    (version,) = _unpack(file, 124, "4s")
    if version == b"\0\2IM":  # HDF5 from byte 512. Its superblock gives the end of the file.
        (superblock,) = _unpack(file, 520, "B")
        return _short_of(_unpack(file, 512 + {0: 40, 1: 44}.get(superblock, 28), "<Q")[0], size)
    at = 128
    while version == b"\0\1IM" and at < size:
        if not (length := _unpack(file, at, "<4xI")[0]):
            return _NO_LENGTH
        at += 8 + length
    return _short_of(at, size)


def _tdms(file: BinaryIO, size: int) -> str | None:
    at = 0
    while at < size:
        tag, contents = _unpack(file, at, "<4sI")
        if tag != b"TDSm":
            return None
        (length,) = _unpack(file, at + 12, ">Q" if contents & 64 else "<Q")
        if length == 2**64 - 1:
            return _NO_LENGTH
        at += 28 + length
    return _short_of(at, size)


def _ending_in(end: bytes) -> Callable[[BinaryIO, int], str | None]:
    return lambda file, size: None if _tail(file, size).rstrip().endswith(end) else _NO_END


def _workbook(file: BinaryIO, size: int) -> str | None:
    return _NO_END if file.read(2) == b"PK" and not zipfile.is_zipfile(file) else None


_CHECKS: dict[str, Callable[[BinaryIO, int], str | None]] = {
    **dict.fromkeys((".wav", ".w64", ".rf64"), _wav),
    ".flac": _flac,
    ".npy": _npy,
    ".mat": _mat,
    ".tdms": _tdms,
    **dict.fromkeys((".parquet", ".pq"), _ending_in(b"PAR1")),
    **dict.fromkeys((".uff", ".unv", ".uff58", ".uf"), _ending_in(b"    -1")),
    **dict.fromkeys((".xlsx", ".xlsm", ".xls"), _workbook),
}
