"""Powers as small whole numbers on a logarithmic scale, which is how records hold spectra."""

import math

import numpy as np


class LogCodes:
    """Code n stands for `lowest * step**n`. What lies beyond the codes gets the nearest."""

    def __init__(self, dtype: str, *, lowest: float, step: float) -> None:
        self._dtype = np.dtype(dtype)
        self._powers = lowest * step ** np.arange(np.iinfo(dtype).max + 1)
        self._lowest, self._highest = lowest, self._powers.item(-1)
        self._scale = 1 / math.log(step)
        self._offset = 0.5 - math.log(lowest) * self._scale  # The half makes the cast round.

    def encode(self, power: np.ndarray) -> bytes:
        codes = np.maximum(power, self._lowest, dtype=np.float32)
        np.log(np.minimum(codes, self._highest, out=codes), out=codes)
        codes *= self._scale
        codes += self._offset
        return codes.astype(self._dtype).tobytes()

    def decode(self, codes: bytes) -> np.ndarray:
        return self._powers.take(np.frombuffer(codes, self._dtype))
