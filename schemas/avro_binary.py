"""Avro's binary encoding, as Python functions that are generated from our own schemas.

fastavro interprets the schema anew for each value, which made it the largest cost of a worker
outside the stages. It still reads whatever was written with another schema, and the tests hold
this module to it and to Apache's library. Only the types that our schemas use are known here.
"""

import functools
import itertools
import operator
import struct
from collections.abc import Callable, Mapping
from typing import Any

Carried = dict[str, tuple[object, bytes]]
"""A record's nested fields, by their name and type: each one's value and its bytes."""

Writer = Callable[[Any, Carried], tuple[bytes, Carried]]
"""Encodes a struct. A field that holds the very object that is carried is not encoded again."""

Reader = Callable[[bytes, int], tuple[dict[str, Any], int]]
"""From data and a start to plain fields and their end. Damage raises, or gives an end too far."""

_DOUBLE = struct.Struct("<d")
_KEPT_BELOW, _KEPT_LONGS = 2**24, 20_000
_LONGEST_LAYOUT = 256  # entries of a map whose keys are remembered


class _Longs(dict[int, bytes]):
    """The bytes of any long. Counts and lengths recur, so the first few thousand are kept."""

    def __missing__(self, number: int) -> bytes:
        if not -(2**63) <= (number := operator.index(number)) < 2**63:
            raise OverflowError(f"{number} does not fit in 64 bits")
        rest, made = (number << 1) ^ (number >> 63), bytearray()
        while rest > 127:
            made.append(rest & 127 | 128)
            rest >>= 7
        made.append(rest)
        if 0 <= number < _KEPT_BELOW and (number < 128 or len(self) < _KEPT_LONGS):
            self[number] = bytes(made)
        return bytes(made)


_LONGS = _Longs()


@functools.lru_cache(maxsize=256)
def _layout(keys: tuple[str, ...]) -> tuple[Callable[..., bytes], list[Any]]:
    """What packs a map of doubles with these keys, and its arguments without the values."""
    texts = [_LONGS[len(text)] + text for text in map(str.encode, keys)]
    texts[0] = _LONGS[len(keys)] + texts[0]
    layout = struct.Struct("<" + "".join(f"{len(text)}sd" for text in texts) + "x")
    return layout.pack, [part for text in texts for part in (text, 0.0)]


def _write_doubles(values: Mapping[str, float]) -> bytes:
    """Features are maps of doubles whose keys seldom change, so one call packs a whole map."""
    layout = _layout if len(values) <= _LONGEST_LAYOUT else _layout.__wrapped__
    pack, arguments = layout(tuple(values))
    arguments = arguments.copy()
    arguments[1::2] = values.values()
    return pack(*arguments)


def _read_long(data: bytes, at: int) -> tuple[int, int]:
    number = shift = 0
    while (byte := data[at]) > 127 and shift < 63:
        number |= (byte & 127) << shift
        at, shift = at + 1, shift + 7
    if (number := number | byte << shift) >> 64:
        raise ValueError("a number has more than 64 bits")
    return (number >> 1) ^ -(number & 1), at + 1


def _read_length(data: bytes, at: int) -> tuple[int, int]:
    length, at = _read_long(data, at)
    if length < 0:
        raise ValueError("a length is negative")
    return length, at


def _read_count(data: bytes, at: int) -> tuple[int, int]:
    """The items in a block of an array or map. A negative count is followed by their size."""
    count, at = _read_long(data, at)
    return (count, at) if count >= 0 else (-count, _read_long(data, at)[1])


_HELPERS = {
    "LONGS": _LONGS,
    "join": b"".join,
    "size": bytes.__len__,  # It refuses an array, whose length is not its size.
    "double": _DOUBLE.pack,
    "write_doubles": _write_doubles,
    "read_double": _DOUBLE.unpack_from,
    "read_long": _read_long,
    "read_length": _read_length,
    "read_count": _read_count,
}


class _Source:
    """Writes the source code for one schema, which must have every type written out in it."""

    def __init__(self) -> None:
        self._records: dict[str, Any] = {}
        self._names = (f"v{number}" for number in itertools.count())

    def _resolve(self, kind: Any) -> tuple[str, Any]:
        """Which of Avro's types it is, and its fields or the type inside it."""
        match kind:
            case "string" | "bytes" | "int" | "long" | "double" | "boolean":
                return kind, None
            case ["null", inner]:
                return "optional", inner
            case {"type": "array", "items": inner} | {"type": "map", "values": inner}:
                return kind["type"], inner
            case {"type": "record", "name": name, "fields": fields}:
                self._records[name] = fields
                return "record", fields
            case str():
                return "record", self._records[kind.rpartition(".")[2]]
        raise NotImplementedError(f"the Avro type {kind}")

    def pieces(self, kind: Any, value: str) -> list[str]:
        """Expressions for the bytes of that value, in order."""
        item, key = next(self._names), next(self._names)
        match self._resolve(kind):
            case "int" | "long", _:
                return [f"LONGS[{value}]"]
            case "double", _:
                return [f"double({value})"]
            case "boolean", _:
                return [rf"(b'\1' if {value} else b'\0')"]
            case "bytes", _:
                return [f"LONGS[size({value})]", value]
            case "string", _:
                return [f"LONGS[len({item} := {value}.encode())]", item]
            case "optional", inner:
                present = _joined([r"b'\2'", *self.pieces(inner, value)])
                return [rf"(b'\0' if {value} is None else {present})"]
            case "record", fields:
                return [p for f in fields for p in self.pieces(f["type"], f"{value}.{f['name']}")]
            case "map", "double":
                return [rf"(write_doubles({value}) if {value} else b'\0')"]
            case "map", inner:
                each = self.pieces("string", key) + self.pieces(inner, item)
                loop = f"for {key}, {item} in {value}.items()"
            case _, inner:
                each, loop = self.pieces(inner, item), f"for {item} in {value}"
        block = rf"join([LONGS[len({value})], *[{_joined(each)} {loop}], b'\0'])"
        return [rf"({block} if len({value}) else b'\0')"]

    def reading(self, kind: Any, target: str) -> list[str]:
        """Statements that read a value from `data` into `target`, and move `at` past it."""
        item, key = next(self._names), next(self._names)
        match self._resolve(kind):
            case "int" | "long", _:
                return _number("read_long", target)
            case "double", _:
                return [f"{target}, = read_double(data, at); at += 8"]
            case "boolean", _:
                return [f"{target} = data[at] != 0; at += 1"]
            case "bytes" | "string" as name, _:
                decoded = ".decode()" if name == "string" else ""
                return [
                    *_number("read_length", "n"),
                    f"{target} = data[at:(at := at + n)]{decoded}",
                ]
            case "optional", inner:
                return [
                    "n = data[at]; at += 1",
                    f"if n == 0: {target} = None",
                    "elif n != 2: raise ValueError('an optional value has no such branch')",
                    "else:",
                    *_indented(self.reading(inner, target)),
                ]
            case "record", fields:
                names = {f["name"]: f"{item}_{f['name']}" for f in fields}
                lines = [s for f in fields for s in self.reading(f["type"], names[f["name"]])]
                entries = ", ".join(f"{name!r}: {local}" for name, local in names.items())
                return [*lines, f"{target} = {{{entries}}}"]
            case "map", inner:
                each = self.reading("string", key) + self.reading(inner, item)
                empty, each = "{}", [*each, f"{target}[{key}] = {item}"]
            case _, inner:
                empty, each = "[]", [*self.reading(inner, item), f"{target}.append({item})"]
        # Every item takes a byte or more, so a damaged count soon runs into the data's end.
        block = [*_number("read_count", "n"), "if not n: break", "for _ in range(n):"]
        return [f"{target} = {empty}", "while True:", *_indented(block + _indented(each))]


def _number(helper: str, target: str) -> list[str]:
    """A number from 0 to 63 is one even byte, which needs no call."""
    return [
        f"if (n := data[at]) & 129: {target}, at = {helper}(data, at)",
        f"else: {target} = n >> 1; at += 1",
    ]


def _joined(pieces: list[str]) -> str:
    return " + ".join(pieces) if len(pieces) < 3 else f"join(({', '.join(pieces)}))"


def _indented(lines: list[str]) -> list[str]:
    return ["  " + line for line in lines]


def _function(name: str, parameters: str, body: list[str]) -> Any:
    scope: dict[str, Any] = dict(_HELPERS)
    source = "\n".join([f"def {name}({parameters}):", *_indented(body)])
    exec(compile(source, f"<{name}>", "exec"), scope)
    return scope[name]


def writer(schema: Mapping[str, Any], header: bytes) -> Writer:
    source, body, pieces = _Source(), ["carry = {}"], [repr(header)]
    for field in schema["fields"]:
        name, kind = field["name"], field["type"]
        own = source.pieces(kind, f"record.{name}")
        if (inner := _worth_carrying(kind)) is None:
            pieces += own
            continue
        key = f"{name}: {inner}"
        body += [
            f"if (held := carried.get({key!r})) is None or held[0] is not record.{name}:",
            f"  held = record.{name}, {_joined(own)}",
            f"carry[{key!r}], bytes_of_{name} = held, held[1]",
        ]
        pieces.append(f"bytes_of_{name}")
    body.append(f"return join(({', '.join(pieces)})), carry")
    made: Writer = _function(f"write_{schema['name']}", "record, carried", body)
    return made


def _worth_carrying(kind: Any) -> str | None:
    """A name for a type that is a record, holds one or is a map of doubles."""
    match kind:
        case {"type": "record", "name": name}:
            return str(name)
        case {"type": "map", "values": "double"}:
            return "map of doubles"
        case ["null", inner]:
            return (name := _worth_carrying(inner)) and f"optional {name}"
        case {"type": "array", "items": inner}:
            return (name := _worth_carrying(inner)) and f"array of {name}"
    return None


def reader(schema: Mapping[str, Any]) -> Reader:
    body = [*_Source().reading(schema, "fields"), "return fields, at"]
    made: Reader = _function(f"read_{schema['name']}", "data, at", body)
    return made
