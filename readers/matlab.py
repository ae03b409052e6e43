"""MAT files of every version, with signals in vectors, matrices, structs and cells."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spallwatch.readers import choice, labels, layouts, mat5
from spallwatch.readers.options import Options
from spallwatch.readers.source import (
    Block,
    Channel,
    Source,
    matrix_column,
    matrix_columns,
    side_by_side,
    spans,
)
from spallwatch.schemas.limits import MIN_SAMPLES

DEEPEST_STRUCT = 16
Variables = Iterator[tuple[str, Any]]  # a dotted name with a scalar, a text or a lazy array


def open_mat(path: Path, options: Options) -> Source:
    with path.open("rb") as file:
        hdf5 = file.read(516)[512:] == b"\x89HDF"
    channels: list[Channel] = []
    scalars: dict[str, object] = {}
    for name, value in _version_73(path) if hdf5 else _earlier(path):
        if not hasattr(value, "shape"):
            scalars[name] = value
        elif (size := matrix_columns(value.shape)) and size[1] >= MIN_SAMPLES:
            base, unit = labels.split_label(name)
            for column in range(size[0]):
                channels.append(
                    Channel(
                        f"{name}[{column + 1}]" if size[0] > 1 else base,
                        len(channels) + 1,
                        unit,
                        length=size[1],
                        group=name.rpartition(".")[0],
                        handle=(value, column),
                    )
                )

    def stated_in(group: str) -> labels.Stated:
        fields = (name.rpartition(".") for name in scalars)
        return labels.stated(
            (own, scalars[f"{at}{dot}{own}"]) for at, dot, own in fields if at == group
        )

    # A struct's own fields describe its signals. Those of one with no signal describe the file.
    groups = {group: stated_in(group) for group in {channel.group for channel in channels} - {""}}
    for channel in channels:
        if own := groups.get(channel.group):
            channel.rate_hz, channel.rpm, channel.start = own.rate_hz, own.rpm, own.start
            if not choice.is_time(channel) and not choice.is_speed(channel):
                channel.unit = channel.unit or own.unit
    general = [name.rpartition(".") for name in scalars]
    stated = labels.stated((n, scalars[at + dot + n]) for at, dot, n in general if at not in groups)

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        return side_by_side(_pieces(*channel.handle) for channel in chosen)

    source = Source("MAT", channels, blocks, stated)
    layouts.recognise_cwru(source, scalars)
    return source


def _pieces(array: Any, column: int) -> Iterator[Any]:
    if isinstance(array, mat5.Matrix):
        return array.pieces(column)
    return (matrix_column(array, column, span) for span in spans(max(array.shape)))


def _earlier(path: Path) -> Variables:
    from scipy.io import loadmat, whosmat

    long = mat5.long_matrices(path)
    yield from long.items()
    names = [name for name, _, _ in whosmat(path) if name not in long] if long else None
    with path.open("rb") as file:
        loaded = loadmat(file, variable_names=names, simplify_cells=True)
    for name, value in loaded.items():
        if not name.startswith("__"):
            yield from _flatten(name, value, _loaded_parts)


def _version_73(path: Path) -> Variables:
    import h5py

    file = h5py.File(path, "r")  # closes with the last of its data sets

    def parts(value: Any) -> Any:
        if isinstance(value, h5py.Group):
            # Only hard links: a file must not lead the reader to other files.
            own = (k for k in value if isinstance(value.get(k, getlink=True), h5py.HardLink))
            return {name: value[name] for name in own if not name.startswith("#")}
        if h5py.check_ref_dtype(value.dtype):
            return [file[reference] for reference in value[()].ravel()]
        if value.attrs.get("MATLAB_class") == b"char":
            return "".join(map(chr, value[()].ravel()))
        if value.dtype.kind not in "iuf" or value.external or value.is_virtual:
            return None
        return value[()].item() if value.size == 1 else value

    for name, value in parts(file).items():
        yield from _flatten(name, value, parts)


def _loaded_parts(value: Any) -> Any:
    if not isinstance(value, np.ndarray | np.generic):
        return value
    if value.dtype == object:
        return list(value.ravel())
    if value.dtype.kind not in "iuf":
        return None
    return value.item() if value.size == 1 else value


def _flatten(name: str, value: Any, parts: Callable[[Any], Any], depth: int = 0) -> Variables:
    value = parts(value)
    if isinstance(value, dict | list):
        inner = (
            ((f"{name}.{field}", part) for field, part in value.items())
            if isinstance(value, dict)
            else ((f"{name}({i})", part) for i, part in enumerate(value, 1))
        )
        for inner_name, part in inner if depth < DEEPEST_STRUCT else ():
            yield from _flatten(inner_name, part, parts, depth + 1)
    elif value is not None:
        yield name, value
