"""Clips, labels, speakers and splits. `docs/data.md` is the manual."""

from earwire.data.audio import is_silent, max_clip_seconds, read_audio, read_clip
from earwire.data.dataset import SPLITS, Clip, DataOptions, Dataset, Listing
from earwire.data.download import download_speech_commands
from earwire.data.files import AUDIO_SUFFIXES
from earwire.data.loading import list_clips, load_dataset
from earwire.data.names import guess_label_and_speaker
from earwire.data.store import known_datasets, save_upload

__all__ = [
    "AUDIO_SUFFIXES",
    "SPLITS",
    "Clip",
    "DataOptions",
    "Dataset",
    "Listing",
    "download_speech_commands",
    "guess_label_and_speaker",
    "is_silent",
    "known_datasets",
    "list_clips",
    "load_dataset",
    "max_clip_seconds",
    "read_audio",
    "read_clip",
    "save_upload",
]
