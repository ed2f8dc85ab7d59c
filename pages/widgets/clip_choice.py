"""Clips to listen to or to cut on: a dataset's, uploaded files, or recordings."""

import hashlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import streamlit as st

from earwire import data
from earwire.data import Clip, DataOptions
from earwire.errors import EarwireError
from earwire.evidence.card import noun
from earwire.limits import upload_megabytes
from earwire.runs.folder import Run
from pages.widgets import access, player, runs, text, url, visit

if TYPE_CHECKING:
    from earwire.runs.listening import Sound

MOST_IN_SERIES = 20
# A clip's identity, its name, and how to read it at a sample rate.
Source = tuple[str, str, Callable[[int], np.ndarray]]


def by_title(clips: Sequence[Clip]) -> dict[str, Clip]:
    return {f"{clip.label} · {clip.name}": clip for clip in clips}


def _samples(clip: Clip, rate: int) -> np.ndarray:
    data.require_unchanged(clip)
    return data.read_clip(clip, rate)


def play(clip: Clip) -> None:
    if clip.prompt is None:
        player.play(_samples(clip, 16_000), 16_000)
    else:
        text.say(f"{clip.prompt} → {clip.label}" + (f", not {clip.wrong}" if clip.wrong else ""))


@st.cache_resource(max_entries=8, show_spinner="Checking the clips")
def _all_of(source: Path, version: int, text_model: str | None) -> tuple[Sequence[Clip], bool]:
    dataset = data.load_dataset(source, DataOptions(skip_bad=True, confined=True), split=False)
    if text_model:
        from earwire.runs.pairing import paired

        dataset = paired(dataset, text_model, skip_bad=True)
    return dataset.clips, dataset.synthetic


def dataset(run: Run) -> tuple[Sequence[Clip], str]:
    """The run's test clips, if they are on this machine, or another dataset's; and their name."""
    own = [clip for clip in run.clips if clip.split == "test"]
    known = data.known_datasets() if access.may_change() else data.shipped_datasets()
    fitting = data.shipped_for(run.manifest["data"]["labels"])
    known = {name: path for name, path in known.items() if data.holds_prompts(path) == run.is_text}
    ours = f"This run's test {noun(run.is_text)}s"
    here = [ours] * (run.is_text or own[0].path.is_file())
    name = url.one(
        "Dataset",
        "dataset",
        [*here, *known],
        None if here else fitting,
        clears=("a", "b", "clips"),
        width=240,
    )
    if name == ours:
        clips: Sequence[Clip] = own
        synthetic = run.manifest["data"]["synthetic"]
    else:
        text_model = run.settings.model if run.is_text else None
        clips, synthetic = _all_of(known[name], known[name].stat().st_mtime_ns, text_model)
    title = "the run's test split" if name == ours else f"the dataset {name}"
    return clips, title + " (synthetic)" * synthetic


def _titled(run: Run) -> dict[str, Clip]:
    clips, name = dataset(run)
    mark = " (synthetic)" * name.endswith("(synthetic)")
    return {title + mark: clip for title, clip in by_title(clips).items()}


def _of_clip(clip: Clip) -> Source:
    return clip.digest, clip.name, partial(_samples, clip)


def _of_bytes(content: bytes, name: str) -> Source:
    return hashlib.sha256(content).hexdigest(), name, partial(data.read_audio, content, name=name)


def _heard(run: Run, sounds: Sequence[Source]) -> list["Sound"]:
    from earwire.runs.listening import Sound

    loaded = runs.loaded(run)

    def hear(name: str, read: Callable[[int], np.ndarray]) -> Sound:
        try:
            return Sound(loaded, name, read(loaded.encoder.rate))
        except EarwireError as error:
            raise EarwireError(
                f"{str(error).rstrip('.')}. Record again or choose another clip."
            ) from error

    clips = visit.kept("heard", [((id(loaded), *s[:2]), partial(hear, *s[1:])) for s in sounds])
    for clip in clips:
        if clip.is_silent:
            text.notice(
                "warning",
                f"{clip.name} is silent, so its figures mean little. Check the microphone and "
                "record again.",
            )
    return clips


def _uploader(label: str, **options: Any) -> Any:
    return st.file_uploader(label, max_upload_size=upload_megabytes(), **options)


def few(run: Run, source: str, letters: Sequence[str]) -> list["Sound"]:
    sounds = []
    with st.container(horizontal=True, vertical_alignment="bottom"):
        if source == "A dataset":
            clips = _titled(run)
            # One clip of each label, so that A and B start out different.
            examples = list({clip.label: title for title, clip in clips.items()}.values())
            for letter, default in zip(
                letters, (examples[-1], examples[len(examples) // 2 - 1]), strict=False
            ):
                title = url.one(f"Clip {letter}", letter.lower(), list(clips), default)
                url.put(letter.lower(), title)
                sounds.append(_of_clip(clips[title]))
        else:
            for letter in letters:
                if source == "Files":
                    given = _uploader(f"Clip {letter}")
                else:
                    given = st.audio_input(f"Clip {letter}")
                if given is not None:
                    name = given.name if source == "Files" else f"Recording {letter}"
                    sounds.append(_of_bytes(given.getvalue(), name))
    if len(sounds) < len(letters):
        text.say(
            "Your audio is used for this page only: it is not kept, and no link carries it.",
            "muted",
        )
        return []
    return _heard(run, sounds)


def many(run: Run, source: str) -> list["Sound"]:
    if source == "A dataset":
        with st.container(horizontal=True, vertical_alignment="top"):
            clips = _titled(run)
            sounds = [
                _of_clip(clips[title])
                for title in url.several("Clips, in order", "clips", list(clips))
            ]
    elif source == "Files":
        given = _uploader("Clips, taken in the order of their names", accept_multiple_files=True)
        files = data.unpack((file.name, file.getvalue()) for file in given)
        sounds = [_of_bytes(files[name], name) for name in sorted(files, key=data.natural_order)]
    else:
        count = st.number_input("Recordings", 2, MOST_IN_SERIES, 3, width=150)
        with st.container(horizontal=True):
            takes = {
                f"Recording {n}": st.audio_input(f"Recording {n}", width=320)
                for n in range(1, count + 1)
            }
        sounds = [_of_bytes(take.getvalue(), name) for name, take in takes.items() if take]
    if len(sounds) > MOST_IN_SERIES:
        raise EarwireError(f"A series holds at most {MOST_IN_SERIES} clips. Leave some out.")
    if len(sounds) < 2:
        text.say("Give two or more clips, such as the steps from “ba” to “pa”.", "muted")
        return []
    return _heard(run, sounds)
