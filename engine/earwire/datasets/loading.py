"""From a folder or a table to a checked, split dataset."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from earwire.datasets import checks, kept, splits, tables
from earwire.datasets.cells import parse_numbers
from earwire.datasets.columns import require_roles
from earwire.datasets.dataset import FOLDS, SPLITS, Clip, DataOptions, Dataset, Listing
from earwire.datasets.labels import grouped
from earwire.datasets.layouts import as_listed
from earwire.datasets.prompts import answers_of, checked_prompts, require_task
from earwire.datasets.readers import folders, label_files, table, textgrids
from earwire.datasets.store import dataset_path, shipped_datasets
from earwire.errors import EarwireError, NoSuchChoice
from earwire.files import Folder
from earwire.speech.medium import Medium
from earwire.speech.textgrid import is_textgrid
from earwire.wording import Notes

_DEFAULTS = DataOptions()
# So many clips of each folder are enough to tell a layout.
_GLANCE = 200
_IN_TIERS = (textgrids.KIND, label_files.KIND)
# A reader that is asked for this task or tier refuses, and names those that it has.
_IMPOSSIBLE = "\0"


def load_dataset(
    source: str | Path,
    options: DataOptions = _DEFAULTS,
    *,
    split: bool = True,
    progress: checks.Progress | None = None,
    like: Sequence[Clip] = (),
    strict: bool = False,
) -> Dataset:
    """Read, check and split a dataset.

    Args:
        source: a folder, a table, or the name of a shipped dataset.
        options: how to read it.
        split: with `False`, every clip is kept, as a test clip.
        progress: is told how many clips have been checked, and of how many.
        like: another run's clips, whose splits are to be followed.
        strict: whether to refuse unusable clips even of an upload that was kept without them.
    """
    path = dataset_path(source)
    listing = list_clips(path, options, split=split, strict=strict)
    skip_bad = not strict and (options.skip_bad or kept.reading_of(path).options.skip_bad)
    allotment = splits.Allotment.of(like) if like else None
    if split and not like:
        allotment = kept.kept_splits(path, options)
    name = path.name if path.is_dir() else path.stem
    notes = Notes()
    if listing.medium.is_speech:
        clips = _recordings(listing, path, skip_bad, split, notes, progress)
        clips = splits.with_splits_of(clips, allotment if split else None, notes)
    else:
        clips = checked_prompts(splits.with_splits_of(listing.clips, allotment, notes), notes)
        if listing.task not in (None, name):
            name += f"-{listing.task}"
    if split:
        clips = splits.with_splits(clips, notes, listing.numeric, options.fold)
    else:
        clips = [replace(clip, split="test") for clip in clips]

    dataset = Dataset(
        name=name,
        source=path,
        kind=listing.kind,
        clips=tuple(clips),
        labels=(listing.task or "label",) if listing.numeric else answers_of(clips),
        numeric=listing.numeric,
        synthetic=listing.synthetic,
        credit=listing.credit,
        unseen_speakers=splits.has_unseen_speakers(clips),
        notes=(*listing.notes, *notes),
        paired=listing.kind == table.PAIR_KIND,
    )
    return dataset if dataset.medium.is_speech else require_task(dataset, SPLITS if split else ())


def _recordings(
    listing: Listing,
    source: Path,
    skip_bad: bool,
    split: bool,
    notes: Notes,
    progress: checks.Progress | None,
) -> list[Clip]:
    """The usable clips or pairs, measured. Of those that are to be `split`, none is repeated."""
    if listing.synthetic:
        listing.notes.append("This audio is synthetic: results on it say little about real speech.")
    if listing.kind == table.PAIR_KIND:
        pairs = checks.checked_pairs(listing.clips, source, skip_bad, notes, progress)
        return checks.without_repeated_pairs(pairs, notes) if split else pairs
    clips = checks.checked_clips(listing.clips, source, skip_bad, notes, progress)
    if split:
        clips = checks.without_duplicates(clips, notes)
        checks.check_labels(clips, listing, doubts=notes)
    return clips


def list_clips(
    source: str | Path,
    options: DataOptions = _DEFAULTS,
    *,
    split: bool = True,
    strict: bool = False,
) -> Listing:
    """Recognise the layout and list its clips, refusing what can be refused without decoding."""
    if options.fold is not None and options.fold not in range(FOLDS):
        raise EarwireError(f"--fold must be from 0 to {FOLDS - 1}, not {options.fold}.")
    if options.fold is not None and options.splits_from:
        raise EarwireError("--fold and --splits-from each choose the test.", "Give only one.")
    require_roles(options.columns)
    path = dataset_path(source)
    reading = kept.reading_of(path)
    given = options
    options = kept.with_kept_options(given, reading.options)
    if strict:
        options = replace(options, skip_bad=False)
    listing = kept.with_corrections(as_listed(path, options), path, reading.corrections)
    listing.notes[:0] = kept.notes_on_kept(given, options)
    if not listing.clips:
        raise EarwireError(f"{path} holds no clips for this task.")
    _refuse_unused_options(listing, options)
    if options.groups:
        noun = "interval" if listing.kind in _IN_TIERS else listing.medium.noun
        listing.clips = grouped(listing.clips, options.groups, noun, listing.notes)
    if options.numeric and not listing.numeric:
        values = parse_numbers({clip.label: clip.label for clip in listing.clips}, "label")
        listing.clips = [replace(clip, label=repr(values[clip.label])) for clip in listing.clips]
        listing.numeric = True
    if split and not listing.has_answers:
        doubts = listing.notes if listing.kind == folders.KIND else []
        checks.check_labels(listing.clips, listing, doubts)
        splits.check_given_splits(listing.clips)
    return listing


def _refuse_unused_options(listing: Listing, options: DataOptions) -> None:
    if options.task and not listing.task:
        raise EarwireError(f"--task is for a corpus or a table; this is read as {listing.kind}.")
    if options.tier and listing.kind not in _IN_TIERS:
        raise EarwireError(f"--tier is for TextGrids; this is read as {listing.kind}.")
    if options.columns and not any(map(tables.is_table, listing.read)):
        raise EarwireError(f"--columns is for a table; this is read as {listing.kind}.")
    if options.groups and listing.numeric:
        raise EarwireError("--group joins classes, and these labels are numbers.")
    if options.fold not in (None, listing.fold) and any(clip.split for clip in listing.clips):
        raise EarwireError("--fold is for data without splits of its own.")
    if options.numeric and listing.has_answers:
        raise EarwireError("--numeric is for clips: the answer to a prompt or a pair is a word.")


def headings_in(source: str | Path) -> list[str]:
    """Of the source's tables of clips, to name its columns from."""
    path = dataset_path(source)
    try:
        if not path.is_dir():
            lists_clips = tables.is_table(path) and not tables.header_of(path, "prompt")
            return tables.headings_of(path, Folder(path.parent)) if lists_clips else []
        every = tables.unread_tables(Folder(path, _GLANCE)).values()
    except EarwireError:
        return []
    return list(dict.fromkeys(name for headings in every for name in headings if name))


class Choices(NamedTuple):
    """What the options `task` and `tier` may be for some data, each with its default first."""

    tasks: list[str]
    tiers: list[str]
    # Whether it holds prompts or pairs, whose answers are words.
    has_answers: bool


def choices_in(source: str | Path, columns: dict[str, str] | None = None) -> Choices:
    """Data that cannot be read has none: reading it in earnest gives the message."""
    options = DataOptions(confined=True, columns=columns)
    listing = None
    with suppress(EarwireError):
        listing = as_listed(dataset_path(source), replace(options, skip_bad=True), _GLANCE)
    has_tasks = not listing or listing.task
    has_tiers = not listing or listing.kind in _IN_TIERS
    return Choices(
        tasks=_offered(source, replace(options, task=_IMPOSSIBLE)) if has_tasks else [],
        tiers=_offered(source, replace(options, tier=_IMPOSSIBLE)) if has_tiers else [],
        has_answers=bool(listing and listing.has_answers),
    )


def _offered(source: str | Path, options: DataOptions) -> list[str]:
    try:
        as_listed(dataset_path(source), options)
    except EarwireError as refusal:
        if isinstance(refusal, NoSuchChoice) and refusal.asked == _IMPOSSIBLE:
            return refusal.choices
    return []


def names_a_dataset(item: object, medium: Medium) -> bool:
    """And not one clip or prompt. A prompt may be any word, so a folder of them needs a slash."""
    with suppress(OSError, ValueError, RuntimeError, TypeError):
        path = Path(item).expanduser()  # type: ignore[arg-type]
        if path.is_dir():
            return medium.is_speech or isinstance(item, Path) or "/" in str(item)
        if path.is_file():
            return tables.is_table(path) or is_textgrid(path)
        return medium.is_speech and item in shipped_datasets()
    return False
