"""What the corpus readers share."""

import re
from collections.abc import Sequence
from pathlib import Path

from earwire.data.dataset import DataOptions
from earwire.data.wording import count, some
from earwire.errors import EarwireError


def choose_task(options: DataOptions, corpus: str, tasks: Sequence[str]) -> str:
    """The task asked for, or else the first."""
    for task in tasks:
        if options.task is None or options.task.lower() == task.lower():
            return task
    raise EarwireError(f"{corpus} has no task {options.task!r}. Choose from: {', '.join(tasks)}.")


def match_names(
    audio: Sequence[Path], scheme: re.Pattern[str]
) -> tuple[dict[Path, re.Match[str]], list[str]]:
    """The files named by `scheme` and a note on the rest; nothing unless most are so named."""
    matches = {path: match for path in audio if (match := scheme.fullmatch(path.stem))}
    if 2 * len(matches) <= len(audio):
        return {}, []
    others = [path.name for path in audio if path not in matches]
    note = f"Left out {count(len(others), 'file')} not named as in the corpus: {some(others)}."
    return matches, [note] if others else []


def partial_note(found: int, whole: int) -> list[str]:
    """For a corpus that comes with no list of its files."""
    return [f"This copy has {found:,} of the corpus's {whole:,} clips."] if found < whole else []
