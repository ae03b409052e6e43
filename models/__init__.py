"""The mathematics of health, diagnosis and remaining life. It knows nothing of Kafka or Redis."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spallwatch.dsp.vmd import vmd

__all__ = ["vmd"]


def __getattr__(name: str) -> Any:
    # On first use, so that reading a model or the bearing catalogue does not load Numba.
    if name != "vmd":
        raise AttributeError(f"module 'spallwatch.models' has no attribute {name!r}")
    from spallwatch.dsp.vmd import vmd

    return vmd
