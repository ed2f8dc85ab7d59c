"""A run is a folder. `docs/run-format.md` describes its files."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from earwire.data import Clip, DataOptions, known_datasets
from earwire.discovery.settings import Settings
from earwire.errors import EarwireError
from earwire.evidence.card import verdict
from earwire.storage import read_json, write_json

FORMAT_VERSION = 2
MANIFEST = "run.json"
ACTIVE = ("queued", "running")


@dataclass(frozen=True)
class Run:
    path: Path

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

    def read(self, file: str) -> Any:
        try:
            return read_json(self.path / file)
        except (OSError, ValueError) as error:
            raise self.damaged(file, error) from error

    def damaged(self, file: str, cause: object) -> EarwireError:
        return EarwireError(f"The run {self.path} is damaged: {file} cannot be read ({cause}).")

    @property
    def manifest(self) -> dict[str, Any]:
        manifest = self.read(MANIFEST)
        version = manifest.get("format_version") if isinstance(manifest, dict) else None
        if not isinstance(version, int):
            raise self.damaged(MANIFEST, "it has no format version")
        if version > FORMAT_VERSION:
            raise EarwireError(
                f"The run {self.path} has format {version}, and this earwire reads up to "
                f"{FORMAT_VERSION}. Upgrade earwire to open it."
            )
        return manifest

    @property
    def settings(self) -> Settings:
        manifest = self.manifest
        return Settings(**manifest["settings"], edition=manifest.get("edition", 1))

    @property
    def is_text(self) -> bool:
        return bool(self.manifest["data"].get("text"))

    @property
    def data_options(self) -> DataOptions:
        return DataOptions(**self.manifest["data_options"])

    @property
    def clips(self) -> list[Clip]:
        source = self.source
        return [Clip(**c | {"path": source / c["path"]}) for c in self.read("clips.json")]

    @property
    def source(self) -> Path:
        """Where the data lies. An imported or gallery run has only its name."""
        source = self.manifest["data"]["source"]
        return (
            Path(source) if Path(source).is_absolute() else known_datasets().get(source, self.path)
        )

    @contextmanager
    def working(self, wait: float = 2) -> Iterator[None]:
        """Held by whichever process works on the run. The system frees it if that one dies."""
        lock = FileLock(self.path / ".lock")
        try:
            lock.acquire(timeout=wait)
        except Timeout:
            raise EarwireError(f"Another process is working on the run {self.name}.") from None
        try:
            yield
        finally:
            lock.release()

    def tell(self, state: str, **facts: Any) -> None:
        """Record what is being done to the run, for anyone watching."""
        write_json(self.path / "activity.json", {"state": state, "at": time.time(), **facts}, False)

    @property
    def activity(self) -> dict[str, Any]:
        """The last thing told. `state`: idle, queued, running, interrupted, cancelled, failed."""
        try:
            activity = read_json(self.path / "activity.json")
            if activity["state"] == "running":
                with self.working(wait=0):
                    activity = read_json(self.path / "activity.json")
                    if activity["state"] == "running":
                        activity["state"] = "interrupted"
        except EarwireError:
            pass  # someone holds the lock, so it is indeed running
        except (OSError, ValueError):
            return {"state": "idle"}
        return activity

    @property
    def status(self) -> str:
        if self.is_finished:
            return "collapsed" if self.read("result.json")["collapsed"] else "finished"
        state = self.activity["state"]
        return "interrupted" if state == "idle" else state

    def cancel(self) -> None:
        (self.path / "cancel").touch()
        if self.activity["state"] == "queued":
            self.tell("cancelled")

    @property
    def is_cancelled(self) -> bool:
        return (self.path / "cancel").exists()

    def uncancel(self) -> None:
        (self.path / "cancel").unlink(missing_ok=True)

    def require_finished(self) -> None:
        _ = self.manifest  # a newer format may mark its end in another way
        if not self.is_finished:
            status, error = self.status, self.activity.get("error")
            advice = "" if status in ACTIVE else " The command that began it resumes it."
            cause = f" {error}" if error else ""
            raise EarwireError(
                f"The run {self.name} has no result; its status is {status}.{cause}{advice}"
            )

    def methods(self) -> dict[str, Any]:
        """What a paper needs to state for the run to be repeated."""
        summary = self.summary()
        data = summary["data"]
        return {
            "model": summary["model"],
            "model_revision": summary["model_revision"],
            "data": f"{data['name']} ({'synthetic' if data['synthetic'] else data['kind']})",
            "data_credit": data["credit"] or "not stated",
            "data_fingerprint": data["fingerprint"],
            "splits": data["splits"],
            "settings": {k: v for k, v in summary["settings"].items() if v is not None},
            **{
                key: summary[key]
                for key in ("blocks", "accuracy", "weight_density", "edge_density")
            },
            **{key: summary[key] for key in ("verdict", "device", "versions", "format_version")},
            "created": self.manifest["created"],
        }

    def require_whole(self) -> None:
        """Read every JSON file of a finished run."""
        self.summary()
        try:
            _ = self.settings, self.data_options, self.clips, self.read("model.json")["revision"]
        except (KeyError, TypeError) as error:
            raise self.damaged("a JSON file", error) from error

    def summary(self) -> dict[str, Any]:
        """All that `earwire show` tells."""
        try:
            return self._summary()
        except (KeyError, TypeError) as error:
            raise self.damaged("result.json", f"it lacks {error}") from error

    def _summary(self) -> dict[str, Any]:
        manifest = self.manifest
        self.require_finished()
        result = self.read("result.json")
        if (self.path / "checks.json").is_file():
            result["evidence"] |= self.read("checks.json")
        data = {"text": False} | manifest["data"]
        return {
            "format_version": manifest["format_version"],
            "name": self.name,
            "path": str(self.path),
            "status": self.status,
            "model": manifest["settings"]["model"],
            "labels": list(data["labels"]),
            "settings": manifest["settings"],
            "data": data,
            **result,
            "verdict": verdict(result["evidence"], data, result["collapsed"]),
        }
