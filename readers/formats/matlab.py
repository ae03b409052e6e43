"""MAT files of every version, with signals in vectors, matrices, structs and cells."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from spallwatch.readers import choice, labels
from spallwatch.readers.formats import layouts, mat5
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import (
    MOST_COLUMNS,
    Block,
    Channel,
    Source,
    counts_up,
    matrix_column,
    matrix_columns,
    side_by_side,
    spans,
)
from spallwatch.schemas.limits import MIN_SAMPLES

DEEPEST_STRUCT = 16
Variables = Iterator[tuple[str, Any]]  # a dotted name with a scalar, a text or a lazy array


def open_mat(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        hdf5 = file.read(516)[512:] == b"\x89HDF"
    arrays: dict[str, Any] = {}
    structs: dict[str, dict[str, object]] = defaultdict(dict)  # the scalars; "" is the top level
    for name, value in _version_73(path) if hdf5 else _earlier(path):
        struct, _, field = name.rpartition(".")
        if not hasattr(value, "shape"):
            structs[struct][field] = value
        elif (size := matrix_columns(value.shape)) and size[1] >= MIN_SAMPLES:
            arrays[name] = value
    channels: list[Channel] = []
    for name, array in arrays.items():
        struct = name.rpartition(".")[0]
        fields = structs[struct] if struct else {}
        channels += list(_channels(name, array, fields, len(channels) + 1))
    # A struct's own fields describe its signals. Those of one with no signal describe the file.
    own = {name.rpartition(".")[0] for name in arrays} - {""}
    general = (
        pair for name, fields in structs.items() if name not in own for pair in fields.items()
    )

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        return side_by_side(_pieces(*channel.handle) for channel in chosen)

    source = Source("MAT", channels, blocks, labels.stated(general))
    layouts.recognise_cwru(source, structs[""])
    return source


def _channels(name: str, array: Any, fields: dict[str, object], number: int) -> Iterator[Channel]:
    count, length = matrix_columns(array.shape) or (0, 0)
    struct, _, field = name.rpartition(".")
    title = fields.get("Name", fields.get("name"))
    if isinstance(title, str) and field.lower() in ("data", "values"):  # as recorders list channels
        name = f"{struct}.{title}"
    bare, unit = labels.split_label(name)
    own = labels.stated(fields.items())
    for column in range(min(count, MOST_COLUMNS)):
        channel = Channel(
            f"{bare}[{column + 1}]" if count > 1 else bare,
            number + column,
            unit,
            length,
            own.rate_hz,
            own.rpm,
            own.start,
            group=struct,
            handle=(array, column),
        )
        if not choice.is_time(channel) and not choice.is_speed(channel):
            channel.unit = unit or own.unit
        if count > 1 and column == 0:
            channel.is_time = counts_up(next(_pieces(array, 0)))
        yield channel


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
