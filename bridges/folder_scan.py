"""List the recordings under a watched folder. It is polled, since shares report no changes."""

import os
import re
from pathlib import Path

from spallwatch import readers
from spallwatch.bridges.folder_notes import Notes, Stamp


def scan(
    root: Path, pattern: re.Pattern[str] | None, notes: Notes
) -> tuple[dict[str, Stamp], str | None]:
    """The files by their path below `root`, and what kept any from being seen."""
    found: dict[str, Stamp] = {}
    errors: list[OSError] = []
    for parent, folders, files in os.walk(root, onerror=errors.append):
        folders[:] = [name for name in folders if not _is_system_folder(name)]
        place = Path(parent).relative_to(root)
        start = f"{place.as_posix()}/" if place.parts else ""
        for file in files:
            name = start + file
            matches = pattern is None or pattern.search(name)
            # No Path for a known file: a collector may leave hundreds of thousands.
            if matches and (name in notes.files or readers.is_recording(Path(file))):
                try:
                    status = os.stat(f"{parent}/{file}")  # noqa: PTH116
                    found[name] = Stamp(status.st_size, status.st_mtime_ns)
                except FileNotFoundError:
                    pass
                except OSError as error:
                    errors.append(error)
    try:
        inode = root.stat().st_ino
    except OSError as error:
        return found, str(error)
    if found:
        notes.inode = inode
    elif notes.inode not in (0, inode):
        return found, "an empty folder is in its place, as when a share is not mounted"
    return found, str(errors[0]) if errors else None


def _is_system_folder(folder: str) -> bool:
    return folder.startswith(".") or folder in ("lost+found", "System Volume Information")
