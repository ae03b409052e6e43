"""A trained model with the facts that say where it may be used, as one immutable file.

The file is a MessagePack map of `format`, `sha256` and `body`. It holds numbers, text and
arrays only, so opening one runs no code and needs no scikit-learn.
"""

import hashlib
import pkgutil
from collections.abc import Iterator
from functools import cache, cached_property
from importlib import resources
from typing import Any, Literal

import msgspec

from spallwatch.errors import BadInput
from spallwatch.schemas.packing import pack, unpack
from spallwatch.schemas.vocabulary import CONDITIONS, PARTS, SEVERITIES

FORMAT = 1
SUFFIX = ".swm"
MAX_BYTES = 4_000_000  # ten times the largest shipped model, and half a Kafka record
RATE_TOLERANCE = 1e-3  # a rate worked out from a time column is rarely exact

Role = Literal["tree", "elm", "life", "vote"]
MODEL_CLASSES: dict[Role, str] = {
    "tree": "spallwatch.models.papers.c45:Tree",
    "elm": "spallwatch.models.papers.elm:Elm",
    "life": "spallwatch.models.rul.life:LifeModel",
    "vote": "spallwatch.models.papers.vote:Vote",
}


class _Format(msgspec.Struct):
    format: int


class _File(_Format):
    sha256: str
    body: bytes


class Artefact(msgspec.Struct, frozen=True, kw_only=True, dict=True, eq=False):
    """`kind`, `rate_hz` or `samples` of None means that the model does not depend on it."""

    role: Role
    model: Any
    kind: str | None = None
    rate_hz: float | None = None
    samples: int | None = None
    inputs: tuple[str, ...] = ()  # feature names, in the order of the model's columns
    paper_only: bool = False  # unless pinned, it serves only assets judged by the papers' methods
    data_digest: str = ""
    seed: int = 0
    scores: dict[str, float] = {}
    credit: str = ""

    @cached_property
    def _body(self) -> bytes:
        return pack(msgspec.structs.replace(self, model=pack(self.model)))

    @cached_property
    def version(self) -> str:
        return hashlib.sha256(self._body).hexdigest()[:12]

    def to_bytes(self) -> bytes:
        return pack(_File(FORMAT, hashlib.sha256(self._body).hexdigest(), self._body))

    @classmethod
    def from_bytes(cls, data: bytes) -> "Artefact":
        """Open and check an artefact. Raises BadInput with the cause if it is not fit to run."""
        if len(data) > MAX_BYTES:
            raise BadInput(f"the model has {len(data):,} bytes, over the limit of {MAX_BYTES:,}")
        try:
            if (found := msgspec.msgpack.decode(data, type=_Format).format) != FORMAT:
                raise BadInput(
                    f"the model has format {found} and this Spallwatch reads format {FORMAT}: "
                    "upgrade Spallwatch"
                )
            file = msgspec.msgpack.decode(data, type=_File)
            if hashlib.sha256(file.body).hexdigest() != file.sha256:
                raise ValueError("its content does not match its checksum")
            outer = unpack(file.body, cls)
            model = unpack(outer.model, pkgutil.resolve_name(MODEL_CLASSES[outer.role]))
            artefact = msgspec.structs.replace(outer, model=model)
            artefact._check()
        except (msgspec.MsgspecError, ValueError, TypeError, RecursionError) as error:
            raise BadInput(f"the model is damaged, or is no Spallwatch model: {error}") from error
        artefact.__dict__["_body"] = file.body  # the version is that of the bytes as stored
        return artefact

    def _check(self) -> None:
        self.model.check()
        if not (self.rate_hz is None or self.rate_hz > 0):
            raise ValueError(f"its sample rate is {self.rate_hz}")
        if self.role == "life":
            return
        if self.rate_hz is None or self.samples is None:
            raise ValueError(f"a {self.role} model must state its sample rate and window")
        if len(self.inputs) != self.model.width:
            raise ValueError(f"it names {len(self.inputs)} inputs and takes {self.model.width}")
        from spallwatch.models.papers import inputs  # here, since it brings in Numba

        if strange := set(self.inputs) - set(inputs.COLUMNS):
            raise ValueError(f"it takes unknown features: {', '.join(sorted(strange))}")
        for answers, allowed in self._answers():
            if strange := set(answers) - set(allowed):
                raise ValueError(
                    f"it answers {min(strange)}, which is none of {', '.join(allowed)}"
                )

    def _answers(self) -> Iterator[tuple[list[str], tuple[str, ...]]]:
        """Each set of classes in the model, with those that the records allow there."""
        if self.role == "tree":
            yield self.model.classes, CONDITIONS
        if self.role == "vote":
            yield self.model.faults.classes, ("normal", *PARTS)
            yield from ((stage.classes, SEVERITIES) for stage in self.model.severities.values())

    def unsuitable(self, kind: str | None, rate_hz: float, samples: int) -> str | None:
        """Why this model must not be applied to such measurements, or None if it may."""
        name = f"{self.role} model {self.version}"
        if self.kind is not None and kind != self.kind:
            actual = f"'{kind}'" if kind else "of no stated kind"
            return f"{name} is for machines of kind '{self.kind}', and this one is {actual}"
        if self.rate_hz is not None and abs(rate_hz / self.rate_hz - 1) > RATE_TOLERANCE:
            return f"{name} is for {self.rate_hz:g} Hz, not {rate_hz:g} Hz"
        if self.samples is not None and samples != self.samples:
            return f"{name} is for windows of {self.samples} samples, not {samples}"
        return None


@cache
def _shipped() -> tuple[Artefact, ...]:
    files = sorted((resources.files("spallwatch.models") / "shipped").iterdir(), key=str)
    return tuple(Artefact.from_bytes(f.read_bytes()) for f in files if f.name.endswith(SUFFIX))


def shipped() -> list[Artefact]:
    """The models trained on the public data sets, which come with the package."""
    return list(_shipped())
