"""Clips, labels, speakers and splits. `docs/data.md` is the manual."""

from earwire.data.archives import unpack, unzip
from earwire.data.audio import is_silent, max_clip_seconds, read_audio, read_clip
from earwire.data.checks import require_unchanged
from earwire.data.dataset import SPLITS, Clip, DataOptions, Dataset, Listing
from earwire.data.download import download_speech_commands
from earwire.data.files import AUDIO_SUFFIXES
from earwire.data.loading import choices_for, list_clips, load_dataset
from earwire.data.names import (
    guess_label_and_speaker,
    guess_labels_and_speakers,
    natural_order,
    parse_groups,
)
from earwire.data.store import (
    holds_prompts,
    known_datasets,
    lists_prompts,
    save_files,
    save_upload,
    shipped_datasets,
    shipped_for,
)

__all__ = [
    "AUDIO_SUFFIXES",
    "SPLITS",
    "Clip",
    "DataOptions",
    "Dataset",
    "Listing",
    "choices_for",
    "download_speech_commands",
    "guess_label_and_speaker",
    "guess_labels_and_speakers",
    "holds_prompts",
    "is_silent",
    "known_datasets",
    "list_clips",
    "lists_prompts",
    "load_dataset",
    "max_clip_seconds",
    "natural_order",
    "parse_groups",
    "read_audio",
    "read_clip",
    "require_unchanged",
    "save_files",
    "save_upload",
    "shipped_datasets",
    "shipped_for",
    "unpack",
    "unzip",
]
