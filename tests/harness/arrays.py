"""Samples out of records, and how far two signals differ."""

import numpy as np

from spallwatch.schemas.measurement import signals


def samples(recording):
    return np.hstack([signals(m.samples, m.channels) for m in recording])


def distance(ours, theirs):
    """Relative RMS difference, without the Nyquist component that vmdpy makes up."""
    wave = np.resize([1.0, -1.0], ours.shape[-1])
    difference = ours - theirs
    difference -= (difference @ wave)[..., None] * wave / len(wave)
    return np.linalg.norm(difference) / np.linalg.norm(theirs)
