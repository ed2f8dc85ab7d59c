"""Keeping the home's cache under its cap, and off a disk that it would fill."""

import logging
import re
import shutil
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

from earwire.errors import EarwireError
from earwire.home import folder
from earwire.limits import limit

# Left free for checkpoints, and for everything else on the disk.
_MARGIN = 2**28
# A file of any other name is not earwire's to delete.
_ENTRY = re.compile(r"[0-9a-f]{32}\.(safetensors|json)")


def _entries() -> list[tuple[float, int, Path]]:
    """Each one's time of last use, size and file, the least recently used first."""
    entries = []
    for kind in ("frames", "pooled", "weight-masks", "clips"):
        for file in folder("cache", kind).rglob("[!.]*.*"):
            with suppress(OSError):  # another process may be making room too
                status = file.stat()
                if _ENTRY.fullmatch(file.name):
                    entries.append((status.st_mtime, status.st_size, file))
    return sorted(entries)


def make_room(needed: float, in_use: Collection[Path] = ()) -> float:
    """Remove old entries until this many more bytes fit. Returns how many of them may be added."""
    entries = _entries()
    cap = limit("CACHE_GB") * 1e9
    held = sum(size for _, size, _ in entries)
    for _, size, file in entries:
        if held + needed > cap and file not in in_use:
            with suppress(PermissionError):  # on Windows, one that is being read stays
                file.unlink(missing_ok=True)
                held -= size
    allowed = max(0, cap - held)
    free = shutil.disk_usage(folder("cache")).free
    if min(needed, allowed) + _MARGIN > free:
        raise EarwireError(
            f"The front end's outputs need {needed / 1e9:.1f} GB, and the disk of "
            f"{folder('cache')} has {free / 1e9:.1f} GB free.",
            "Make room, move EARWIRE_HOME, or lower EARWIRE_MAX_CACHE_GB.",
        )
    if allowed < needed:
        logging.getLogger("earwire").warning(
            "The cache can hold %.1f of the %.1f GB needed, so some clips will be computed at "
            "every use. EARWIRE_MAX_CACHE_GB raises its cap.",
            allowed / 1e9,
            needed / 1e9,
        )
    return allowed
