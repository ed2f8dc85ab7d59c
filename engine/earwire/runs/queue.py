"""Background work: a huey queue on SQLite, and the worker that starts one process for each job.

The queue only orders jobs. What a run is doing, and how it resumes, belongs to its folder.
"""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout
from huey import SqliteHuey
from huey.serializer import Serializer

from earwire.errors import EarwireError
from earwire.home import folder
from earwire.limits import limit, past
from earwire.runs.folder import ACTIVE, Run
from earwire.runs.registry import listed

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
    if code and run.exists and run.activity["state"] == "queued":
        run.tell(
            "interrupted" if code < 0 else "failed",
            error=f"Its process ended with code {code}; see log.txt in its folder.",
        )


def _queue() -> tuple[SqliteHuey, Callable[[str], object]]:
    file = str(folder("queue") / "jobs.sqlite")
    huey = SqliteHuey("earwire", filename=file, results=False, serializer=_Json())
    _work_on.__module__ = "earwire.runs.queue"  # a task's name, also when this file is __main__
    return huey, huey.task()(_work_on)


def _worker_lock() -> FileLock:
    return FileLock(folder("queue") / "worker.lock")


def require_room(jobs: int = 1) -> None:
    waiting = sum(run.activity["state"] == "queued" for run in listed().values())
    if waiting + jobs > limit("QUEUE"):
        raise past("QUEUE", f"{waiting} runs are waiting already")


def pending(runs: dict[str, Run]) -> dict[str, Run]:
    """Those being worked on, then those waiting in their order, then those that stopped short."""
    order = {}
    for name, run in runs.items():
        activity = run.activity
        if activity["state"] in ACTIVE or not run.is_finished:
            rank = {"running": 0, "queued": 1}.get(activity["state"], 2)
            order[name] = (rank, activity.get("at", 0) * (rank == 1))
    return {name: runs[name] for name in sorted(order, key=order.__getitem__)}


def revive() -> None:
    """Start a worker if jobs are waiting for one, as they are after a restart."""
    if any(run.activity["state"] == "queued" for run in listed().values()):
        start_worker()


def submit(run: Run) -> None:
    """Queue an unfinished run's discovery, or a finished run's further checks."""
    if run.activity["state"] in ACTIVE:
        raise EarwireError(f"The run {run.name} is already under way.")
    require_room()
    run.uncancel()
    run.tell("queued")
    _, task = _queue()
    task(str(run.path))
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
    huey, task_for = _queue()
    while True:
        try:
            with _worker_lock().acquire(timeout=1):
                # A worker that was killed may have taken a job and not begun it: the folders
                # have the last word on what is waiting. A job that is queued twice runs once.
                huey.storage.flush_queue()
                for run in pending(listed()).values():
                    if run.activity["state"] == "queued":
                        task_for(str(run.path))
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
