"""How deep a bearing's lines were when it was first watched. A sound one's stay as they are."""

import msgspec
import numpy as np

from spallwatch.models.diagnosis.spectra import AveragedSpectra
from spallwatch.models.limits import Limits
from spallwatch.schemas.measurement import SECOND_US


class Usual(msgspec.Struct):
    signs: list[float] = []  # the highest so far of each that a judgement gives
    windows: int = 0
    since: int = 0
    learned: bool = False

    def learn(self, signs: np.ndarray, spectra: AveragedSpectra, limits: Limits) -> None:
        if self.learned:
            return
        time = spectra.time
        self.signs = np.maximum(self.signs or 0, signs).tolist()
        self.windows, self.since = self.windows + 1, self.since if self.windows else time
        watched = time - self.since >= limits.usual_s * SECOND_US
        self.learned = watched and self.windows >= 2 * spectra.memory

    def grown(self, signs: np.ndarray, limits: Limits) -> np.ndarray | None:
        """Which signs have plainly grown, or None while the usual ones are not known."""
        return signs > limits.growth * np.array(self.signs) if self.learned else None
