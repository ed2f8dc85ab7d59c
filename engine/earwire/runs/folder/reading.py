"""Reading a run's folder: what was chosen for it, and its clips. Damage is named by its file."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from operator import index
from pathlib import Path
from typing import Any, NamedTuple

from earwire.datasets.dataset import Clip, DataOptions
from earwire.datasets.store import known_datasets
from earwire.errors import EarwireError
from earwire.home import app_root
from earwire.runs.folder import migrations
from earwire.runs.folder.files import MANIFEST, RESCORED
from earwire.runs.folder.manifest import EDITION, FORMAT_VERSION, Manifest
from earwire.search.settings import Settings, applicable
from earwire.speech.medium import Medium, medium_of
from earwire.storage import UNREADABLE, read_json, tensor_names


def is_whisper(model: str) -> bool:
    """By its config if that is on this machine, and else by its name."""
    from huggingface_hub import try_to_load_from_cache

    try:
        config = Path(model, "config.json")
        if not Path(model).is_dir():
            config = Path(str(try_to_load_from_cache(model, "config.json")))
        return bool(json.loads(config.read_bytes())["model_type"] == "whisper")
    except (OSError, ValueError, LookupError):
        return "whisper" in model.lower()


class ModelIdentity(NamedTuple):
    """Equal for runs of the same weights, under whatever name, and for no others."""

    revision: str
    randomised: Any
    seed: int
    language: str | None


@dataclass(frozen=True)
class RunFiles:
    path: Path
    # What messages call it, if not by its path.
    title: str = ""

    @property
    def name(self) -> str:
        return self.path.name

    @property
    def exists(self) -> bool:
        return (self.path / MANIFEST).is_file()

    @property
    def is_finished(self) -> bool:
        """`result.json` is written last, and never again."""
        return (self.path / "result.json").is_file()

    @property
    def is_shipped(self) -> bool:
        return self.path.is_relative_to(app_root() / "assets" / "gallery")

    def file(self, name: str) -> Path:
        """Of a run that was scored again, the newer copy."""
        newer = self.path / RESCORED
        is_newer = (newer / "result.json").is_file() and (newer / name).is_file()
        return newer / name if is_newer else self.path / name

    @contextmanager
    def reading(self, file: str) -> Iterator[Path]:
        """Whatever goes wrong with what is in the file is told under its name."""
        try:
            yield self.file(file)
        except UNREADABLE as error:
            cause = error if self.file(file).exists() else "it is missing"
            raise self._refusal(f"is damaged: {file} cannot be read ({cause}).") from error

    def _refusal(self, what: str, hint: str = "") -> EarwireError:
        return EarwireError(f"The run {self.title or self.path} {what}", hint)

    def read(self, file: str) -> Any:
        with self.reading(file) as path:
            return read_json(path)

    def read_versioned(self, file: str) -> dict[str, Any]:
        """A file that may state its format, refused if that is newer than this release."""
        with self.reading(file) as path:
            stored = dict(read_json(path))
            version = index(stored.get("format_version", 0))
        if version > FORMAT_VERSION:
            cause = f"has format {version}, and this earwire reads up to {FORMAT_VERSION}."
            raise self._refusal(cause, "Upgrade earwire to open it.")
        return stored

    @property
    def manifest(self) -> Manifest:
        with self.reading(MANIFEST):
            return Manifest.from_json(migrations.manifest_from(self.read_versioned(MANIFEST)))

    @property
    def importance_file(self) -> str:
        return migrations.importance_file(self.manifest.format_version)

    @property
    def settings(self) -> Settings:
        choices = self.manifest.settings
        with self.reading("model.json") as path:
            revision = read_json(path)["revision"] if path.exists() else None
        with self.reading(MANIFEST):
            return Settings(**applicable(choices), revision=revision)

    @property
    def edition(self) -> int:
        """The last edition of the presets under which its search would have been the same."""
        stated = self.manifest.edition or 4
        settings = self.settings
        plan = settings.plan
        if stated < 4 or stated >= EDITION:
            return stated
        # The fifth changed faithful searches, and the weight masks of Whisper under `standard`.
        may_start_pruned = plan.weights and settings.preset == "standard"
        if stated == 4 and (plan.paired or (may_start_pruned and is_whisper(settings.model))):
            return stated
        # The sixth changed only the pruning of faithful searches on speech.
        prunes = plan.paired and settings.method != "eap-ig"
        return stated if prunes and self.medium.is_speech else EDITION

    @property
    def has_earlier_presets(self) -> bool:
        """Whether a search with its settings would today be another search."""
        return self.edition < EDITION

    @property
    def medium(self) -> Medium:
        return medium_of(self.manifest.data.text)

    @property
    def has_neurons_to_check(self) -> bool:
        """Whether it lays masks on a pretrained speech model, which may change what neurons do."""
        plan = self.settings.plan
        has_masks = (plan.weights or plan.edges) and not plan.paired
        is_pretrained = not (plan.randomised or self.manifest.is_control)
        return self.medium.is_speech and has_masks and is_pretrained

    @property
    def model_identity(self) -> ModelIdentity:
        settings = self.settings
        randomised = settings.plan.randomised
        seed = settings.seed if randomised else 0
        revision = self.read("model.json")["revision"]
        return ModelIdentity(revision, randomised, seed, settings.language)

    @property
    def scores_by_spelling(self) -> bool:
        """Whether a finished run's readout is the checkpoint's CTC head or its decoder."""
        with self.reading("circuit.safetensors") as path:
            return self.medium.is_speech and "head.weight" not in tensor_names(path)

    @property
    def pads(self) -> bool:
        """Whether its clips were padded to 30 s, for one of Whisper's own heads."""
        return bool(self.read("model.json").get("pads"))

    @property
    def data_options(self) -> DataOptions:
        return DataOptions(**self.manifest.data_options)

    @property
    def clips(self) -> list[Clip]:
        if self.is_shipped and self.path.parent.name == "controls":
            # To save room, the gallery's other seeds and controls share their run's list.
            return RunFiles(self.path.parents[1]).clips
        source = self.source
        with self.reading("clips.json") as path:
            return [Clip.of(row, source) for row in read_json(path)]

    @property
    def test_clips(self) -> list[Clip]:
        """In the order of the stored outputs."""
        return [clip for clip in self.clips if clip.split == "test"]

    @property
    def source(self) -> Path:
        """Where the data lies. An imported or gallery run has only its name."""
        source = self.manifest.data.source
        if Path(source).is_absolute():
            return Path(source)
        return known_datasets().get(source, self.path)
