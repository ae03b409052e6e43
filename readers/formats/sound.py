"""WAV files, and their kin for long or packed recordings."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import soundfile

from spallwatch.readers import labels
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import BLOCK_SAMPLES, Block, Channel, Source

_BITS = {"PCM_U8": 8, "PCM_S8": 8, "PCM_16": 16, "PCM_24": 24, "PCM_32": 32}


def open_sound(path: Path, options: ReadOptions) -> Source:
    """Whole-number samples are counts if the unit says so. Otherwise full scale is one unit."""
    with path.open("rb") as file, soundfile.SoundFile(file) as sound:
        channels = [Channel(str(n), n, length=sound.frames) for n in range(1, sound.channels + 1)]
        stated = labels.stated([("start", sound.date), *labels.pairs(sound.comment.splitlines())])
        stated.rate_hz = float(sound.samplerate)
        full_scale = 2.0 ** (_BITS.get(sound.subtype, 1) - 1)

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        columns = [channel.number - 1 for channel in chosen]
        with path.open("rb") as file, soundfile.SoundFile(file) as sound:
            for block in sound.blocks(min(BLOCK_SAMPLES, sound.frames or 1), always_2d=True):
                yield block.T[columns]

    return Source("WAV", channels, blocks, stated, counts_per_value=full_scale)
