"""Fetching a public corpus: resumable, checksummed and unpacked all or nothing."""

import shutil
import tarfile
from dataclasses import dataclass
from http import HTTPStatus
from pathlib import Path
from typing import Any

from earwire.datasets.checks import Progress
from earwire.datasets.store import note_written, write_inside
from earwire.errors import EarwireError
from earwire.home import folder
from earwire.windows import move, patiently, remove

_CHUNK = 1 << 20


@dataclass(frozen=True)
class Source:
    url: str
    sha256: str
    # A file that the unpacked corpus has.
    landmark: str


CORPORA = {
    "speech-commands-v1": Source(
        "http://download.tensorflow.org/data/speech_commands_v0.01.tar.gz",
        "743935421bb51cccdb6bdd152e04c5c70274e935c82119ad7faeec31780d811d",
        "testing_list.txt",
    ),
    "speech-commands-v2": Source(
        "http://download.tensorflow.org/data/speech_commands_v0.02.tar.gz",
        "af14739ee7dc311471de98f5f9d2c9191b18aedfe957f4a6ff791c709868ff58",
        "testing_list.txt",
    ),
    "librispeech": Source(
        "https://www.openslr.org/resources/12/dev-clean.tar.gz",
        "76f87d090650617fca0cac8f88b9416e0ebf80350acb97b343a85fa903728ab3",
        "LibriSpeech/SPEAKERS.TXT",
    ),
}


def download(corpus: str, progress: Progress | None = None) -> Path:
    """The corpus's folder, fetched if it is not there. `progress` is told bytes done and total."""
    from filelock import FileLock

    if corpus not in CORPORA:
        raise EarwireError(f"There is no corpus {corpus!r}.", f"Choose from: {', '.join(CORPORA)}.")
    source = CORPORA[corpus]
    target = folder("datasets") / corpus
    archive = folder("downloads") / source.url.rpartition("/")[2]
    with FileLock(archive.with_suffix(".lock")):
        if (target / source.landmark).is_file():
            return target
        if target.exists():
            raise EarwireError(f"{target} exists and is not that corpus.", "Move it away first.")
        _fetch(source.url, archive, source.sha256, progress)
        _unpack(archive, target)
        remove(archive)
    return target


def _fetch(url: str, archive: Path, sha256: str, progress: Progress | None) -> None:
    import pooch

    pooch.get_logger().setLevel("WARNING")
    downloader = _Resuming(archive.with_suffix(".part"), progress)
    try:
        pooch.retrieve(url, sha256, archive.name, archive.parent, downloader=downloader)
    except OSError as error:
        hint = "Run the same command to go on from there."
        raise EarwireError(f"Downloading {url} stopped: {error}.", hint) from error
    except ValueError as error:
        cause = f"{archive.name} has the wrong checksum and was deleted."
        raise EarwireError(cause, "Try again.") from error


@dataclass
class _Resuming:
    """pooch's downloader, kept writing to one `part` file: alone, it starts afresh each time."""

    part: Path
    progress: Progress | None
    total: int = 0

    def __call__(self, url: str, output_file: Any, pooch: Any, **_: Any) -> None:
        from pooch import HTTPDownloader

        # The last byte is asked for again, since a range that holds nothing is an error.
        start = max(0, self.part.stat().st_size - 1) if self.part.exists() else 0
        headers = {"Range": f"bytes={start}-", "Accept-Encoding": "identity"}

        def begin(response: Any, **_: Any) -> None:
            if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:
                self._file.truncate(0)  # longer than the archive, so of no use
            elif response.status_code in (HTTPStatus.OK, HTTPStatus.PARTIAL_CONTENT):
                kept = start if response.status_code == HTTPStatus.PARTIAL_CONTENT else 0
                self._file.seek(self._file.truncate(kept))
                self.total = kept + int(response.headers.get("Content-Length", 0))

        download = HTTPDownloader(chunk_size=_CHUNK, headers=headers, hooks={"response": begin})
        with self.part.open("ab") as self._file:
            download(url, self, pooch)
        patiently(lambda: self.part.replace(output_file))

    def write(self, chunk: bytes) -> None:
        self._file.write(chunk)

    def flush(self) -> None:
        if self.progress:
            self.progress(self._file.tell(), max(self._file.tell(), self.total))


def _unpack(archive: Path, target: Path) -> None:
    """pooch's `Untar` lets an entry out of its folder before Python 3.12."""
    draft = target.with_name(f".{target.name}")
    shutil.rmtree(draft, ignore_errors=True)
    try:
        with tarfile.open(archive) as tar:
            for member in tar:
                if member.isfile() and (content := tar.extractfile(member)):
                    write_inside(draft, member.name, content.read(), archive.name)
        note_written(draft)
        move(draft, target)
    except (OSError, tarfile.TarError) as error:
        raise EarwireError(f"{archive} could not be unpacked: {error}.") from error
    finally:
        shutil.rmtree(draft, ignore_errors=True)
