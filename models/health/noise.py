"""The rise of the random noise between the lines, and how far down the spectrum it reaches."""

import msgspec

from spallwatch.dsp.peaks import OCTAVES
from spallwatch.models.health.baseline import COLUMN, NOISE_COLUMNS, Comparison
from spallwatch.models.limits import Limits

LOW_OCTAVES = 3


class NoiseRise(msgspec.Struct, frozen=True):
    """On the channel that shows it most, less what a load explains."""

    channel: int = 0
    rise_db: float = 0.0  # in the octave that rose most
    low_db: float = 0.0  # the mean of the low octaves, on the channel where that is highest
    from_share: float = 1.0  # of half the rate: the middle of the lowest octave with half the rise
    tilt_db: float = 0.0  # of the two highest octaves over the two lowest

    @property
    def is_hiss(self) -> bool:
        high = self.from_share > 0.5**LOW_OCTAVES or self.tilt_db >= 0.75 * self.rise_db
        return self.low_db < self.rise_db / 2 and high


_NO_RISE = NoiseRise()


def shared_db(comparison: Comparison) -> list[float]:
    """Each channel's rise in every octave, as a load or a louder mounting gives."""
    return [max(min(octaves), 0.0) for octaves in comparison.noises]


def rise(comparison: Comparison, shaken: bool, limits: Limits) -> NoiseRise:
    """`shaken` says that a fault has raised the shaft's line."""
    if max(comparison.highest[NOISE_COLUMNS]) < limits.load_db:
        return _NO_RISE
    rises = comparison.rises[:, NOISE_COLUMNS].tolist()
    # Where the shaft's own line has risen with the noise, the whole signal is merely louder.
    line_db = 0.0 if shaken else max(comparison.steady[:, COLUMN["1x"]].tolist())
    gain_db = max(line_db, limits.load_db)
    loads_db = [min(db, gain_db) for db in shared_db(comparison)]
    excess = [max(octaves) - load_db for octaves, load_db in zip(rises, loads_db, strict=True)]
    channel = excess.index(rise_db := max(excess))
    own, half_db = rises[channel], min(rise_db / 2, rise_db)
    octave = [db - loads_db[channel] >= half_db for db in own].index(True)
    low_db = max([sum(octaves[:LOW_OCTAVES]) for octaves in rises]) / LOW_OCTAVES
    tilt_db = max(own[-2:]) - sum(own[:2]) / 2
    return NoiseRise(channel, rise_db, low_db, 0.5 ** (OCTAVES - octave - 0.5), tilt_db)
