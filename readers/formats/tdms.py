"""National Instruments TDMS files. npTDMS applies each channel's scaling."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from nptdms import TdmsFile

from spallwatch.readers import labels
from spallwatch.readers.options import ReadOptions
from spallwatch.readers.source import Block, Channel, Source, side_by_side


def open_tdms(path: Path, options: ReadOptions) -> Source:
    with path.open("rb") as file:
        tdms = TdmsFile.read_metadata(file)
    groups = [group for group in tdms.groups() if group.channels()]
    channels: list[Channel] = []
    for group in groups:
        prefix = f"{group.name}/" if len(groups) > 1 else ""
        for channel in group.channels():
            if channel.dtype.kind not in "iufM" or not len(channel):
                continue
            properties = {**tdms.properties, **group.properties, **channel.properties}
            stated = labels.stated(properties.items())
            name, unit = labels.split_label(channel.name)
            unit = properties.get("unit_string") or properties.get("NI_UnitDescription") or unit
            is_time = channel.dtype.kind == "M"
            channels.append(
                Channel(
                    prefix + name,
                    len(channels) + 1,
                    "us" if is_time else unit or stated.unit,
                    len(channel),
                    _rate(properties) or stated.rate_hz,
                    stated.rpm,
                    _start(properties) or stated.start,
                    is_time,
                    prefix,
                    handle=(group.name, channel.name),
                )
            )

    def pieces(group: str, name: str) -> Iterator[Any]:
        with path.open("rb") as file, TdmsFile.open(file) as tdms:
            for chunk in tdms[group][name].data_chunks():
                values = chunk[:]
                yield values.astype("M8[us]").view(np.int64) if values.dtype.kind == "M" else values

    def blocks(chosen: Sequence[Channel]) -> Iterator[Block]:
        return side_by_side(pieces(*channel.handle) for channel in chosen)

    return Source("TDMS", channels, blocks)


def _rate(properties: dict[str, Any]) -> float | None:
    scale = labels.SECONDS_PER_UNIT.get(str(properties.get("wf_xunit_string") or "s").lower())
    step = float(properties.get("wf_increment", 0))
    # A step of one is LabVIEW's default for a waveform that has no timing.
    return labels.rate_of_step(step * scale) if scale and step > 0 and step * scale != 1 else None


def _start(properties: dict[str, Any]) -> int | None:
    start = properties.get("wf_start_time")
    if not isinstance(start, np.datetime64) or start < np.datetime64("1971"):  # LabVIEW's 0 is 1904
        return None
    offset_us = round(1e6 * properties.get("wf_start_offset", 0))
    return int(start.astype("M8[us]").astype(np.int64)) + offset_us
