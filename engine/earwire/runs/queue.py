"""Background work: a huey queue on SQLite, and the worker that starts one process for each job.

The queue only orders jobs. What a run is doing, and how it resumes, belongs to its folder.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

from filelock import FileLock, Timeout
from huey import SqliteHuey
from huey.serializer import Serializer

from earwire.errors import EarwireError
from earwire.home import folder
from earwire.runs.folder import ACTIVE, Run

# A worker with nothing to do leaves after this long; the next job starts another.
IDLE_SECONDS = 20.0


class _Json(Serializer):
    """huey would otherwise pickle its messages."""

    def _serialize(self, data: object) -> bytes:
        return json.dumps(data).encode()

    def _deserialize(self, data: bytes) -> object:
        from huey.registry import Message

        message = Message(*json.loads(data))
        return message._replace(args=tuple(message.args))


def _work_on(path: str) -> None:
    run = Run(Path(path))
    if not run.exists or run.activity["state"] != "queued":
        return  # deleted or cancelled while it waited
    with (run.path / "log.txt").open("ab") as log:
        command = [sys.executable, "-m", "earwire.runs.job", path]
        code = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    if run.exists and run.activity["state"] == "queued":
        run.tell("failed", error=f"Its process ended with code {code}; see log.txt in its folder.")


def _queue() -> tuple[SqliteHuey, object]:
    file = str(folder("queue") / "jobs.sqlite")
    huey = SqliteHuey("earwire", filename=file, results=False, serializer=_Json())
    _work_on.__module__ = "earwire.runs.queue"  # a task's name, also when this file is __main__
    return huey, huey.task()(_work_on)


def _worker_lock() -> FileLock:
    return FileLock(folder("queue") / "worker.lock")


def submit(run: Run) -> None:
    """Queue an unfinished run's discovery, or a finished run's further checks."""
    if run.activity["state"] in ACTIVE:
        raise EarwireError(f"The run {run.name} is already under way.")
    run.uncancel()
    run.tell("queued")
    _, task = _queue()
    task(str(run.path))  # type: ignore[operator]
    start_worker()


def start_worker() -> None:
    """Start a worker unless one is running. It outlives the tab, and the app, that started it."""
    try:
        with _worker_lock().acquire(timeout=0):
            pass
    except Timeout:
        return
    with (folder("queue") / "worker.log").open("ab") as log:
        command = [sys.executable, "-m", "earwire.runs.queue"]
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )


def work() -> None:
    huey, _ = _queue()
    while True:
        try:
            with _worker_lock().acquire(timeout=1):
                busy = time.monotonic()
                while time.monotonic() - busy < IDLE_SECONDS:
                    if (task := huey.dequeue()) is None:
                        time.sleep(0.25)
                    else:
                        huey.execute(task)
                        busy = time.monotonic()
        except Timeout:
            return
        # A job queued just before the lock was freed found a worker, and started none.
        if not huey.pending_count():
            return


if __name__ == "__main__":
    work()
