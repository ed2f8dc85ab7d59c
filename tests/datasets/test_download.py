import hashlib
import io
import tarfile
import threading
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from earwire.datasets import download
from earwire.datasets.store import known_datasets
from earwire.errors import EarwireError
from support.builders import noise, put, wav

FILES = {"./testing_list.txt": b"yes/a_nohash_0.wav\n", "./yes/a_nohash_0.wav": wav(noise("a"))}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.asked.append(self.headers["Range"])
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) if server.resumes else 0
        body = server.archive[start:]
        self.send_response(416 if not body else 206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[: server.hang_up_after])

    def log_message(self, *args):
        """Keep the test's output clean."""


@pytest.fixture
def serve(monkeypatch):
    server = HTTPServer(("127.0.0.1", 0), Handler)
    server.asked, server.resumes, server.hang_up_after = [], True, None
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    monkeypatch.setattr(download, "_CHUNK", 100)
    monkeypatch.setenv("no_proxy", "*")

    def start(files):
        buffer = io.BytesIO()
        with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
            for name, content in files.items():
                member = tarfile.TarInfo(name)
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
        server.archive = buffer.getvalue()
        digest = hashlib.sha256(server.archive).hexdigest()
        for name, source in download.CORPORA.items():
            url = f"http://127.0.0.1:{server.server_port}/{source.url.rpartition('/')[2]}"
            monkeypatch.setitem(download.CORPORA, name, replace(source, url=url, sha256=digest))
        return server

    yield start
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize("resumes", [True, False])
def test_a_broken_download_goes_on_and_is_then_kept(serve, resumes):
    server = serve(FILES)
    server.resumes, server.hang_up_after = resumes, 500
    with pytest.raises(EarwireError, match="same command"):
        download.download("speech-commands-v2")
    assert list(known_datasets()) == ["demo", "demo-words", "demo-pairs", "ioi", "ioi-abc"]
    server.hang_up_after, steps = None, []
    path = download.download("speech-commands-v2", lambda *step: steps.append(step))
    assert {name: (path / name).read_bytes() for name in FILES} == FILES
    assert steps[-1] == (len(server.archive),) * 2
    assert download.download("speech-commands-v2") == known_datasets()["speech-commands-v2"] == path
    assert server.asked == ["bytes=0-", "bytes=499-"]


@pytest.mark.parametrize("ending", ["gz", "part"])
def test_a_whole_archive_is_not_fetched_again(serve, data_home, ending):
    server = serve(FILES)
    put(data_home / f"downloads/speech_commands_v0.02.tar.{ending}", server.archive)
    assert (download.download("speech-commands-v2") / "testing_list.txt").is_file()
    assert server.asked == ([] if ending == "gz" else [f"bytes={len(server.archive) - 1}-"])


def test_a_part_longer_than_the_archive_is_dropped(serve, data_home):
    put(data_home / "downloads/speech_commands_v0.02.tar.part", serve(FILES).archive + b"more")
    with pytest.raises(EarwireError, match="same command"):
        download.download("speech-commands-v2")
    assert (download.download("speech-commands-v2") / "testing_list.txt").is_file()


def test_a_wrong_checksum_keeps_nothing(serve, data_home):
    serve(FILES).archive += b"!"
    with pytest.raises(EarwireError, match="checksum"):
        download.download("speech-commands-v2")
    assert not [
        *data_home.glob("datasets/*"),
        *data_home.glob("downloads/*.gz"),
        *data_home.glob("downloads/*.part"),
    ]


def test_no_entry_is_written_outside_the_dataset(serve, data_home):
    serve(FILES | {"../outside.txt": b"x"})
    with pytest.raises(EarwireError, match="outside itself"):
        download.download("speech-commands-v2")
    assert not list((data_home / "datasets").iterdir())
