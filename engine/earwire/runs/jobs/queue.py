"""Background work: the runs and atlases that wait, and the worker that starts a process for each.

The queue is their own folders. Each says whether it is waiting, and since when.
"""

import subprocess
import sys

from filelock import FileLock, Timeout

from earwire.errors import EarwireError
from earwire.home import folder
from earwire.limits import limit, past
from earwire.runs.folder.registry import listed
from earwire.runs.folder.run import Run
from earwire.runs.jobs.atlases import AtlasJob, atlas_jobs
from earwire.windows import start_apart

Job = Run | AtlasJob
# The logs are in UTF-8, whatever the system's code page.
_PYTHON = (sys.executable, "-X", "utf8", "-m")
# Windows has no signals. It gives a process that it ends a code from here up.
_ENDED_BY_WINDOWS = 0xC0000000


def _work_on(run: Job) -> None:
    with (run.path / "log.txt").open("ab") as log:
        command = [*_PYTHON, "earwire.runs.jobs.job", str(run.path)]
        code = subprocess.run(command, stdout=log, stderr=log, check=False).returncode
    if code and run.exists and run.activity.state == "queued":
        error = f"Its process ended with code {code}; see log.txt in its folder."
        run.tell("failed" if 0 < code < _ENDED_BY_WINDOWS else "interrupted", error=error)


def _worker_lock() -> FileLock:
    return FileLock(folder("queue") / "worker.lock")


def require_room(jobs: int = 1) -> None:
    count = len(waiting())
    if count + jobs > limit("QUEUE"):
        raise past("QUEUE", f"{count} runs are waiting already")


def pending(runs: dict[str, Run]) -> dict[str, Run]:
    """Those being worked on, then those waiting in their order, then those that stopped short."""
    activities = {name: run.activity for name, run in runs.items()}
    running = [name for name in runs if activities[name].state == "running"]
    queued = [name for name in runs if activities[name].state == "queued"]
    queued.sort(key=lambda name: activities[name].at)
    unfinished = [name for name, run in runs.items() if not run.is_finished]
    return {name: runs[name] for name in (*running, *queued, *unfinished)}


def waiting() -> list[Job]:
    """In their order."""
    jobs: list[Job] = [*listed().values(), *atlas_jobs()]
    activities = [(job.activity, job) for job in jobs]
    activities.sort(key=lambda pair: pair[0].at)
    return [job for activity, job in activities if activity.state == "queued"]


def revive() -> None:
    """Start a worker if jobs are waiting for one, as they are after a restart."""
    if waiting():
        start_worker()


def submit(run: Job) -> None:
    """Queue an unfinished run's discovery, a finished run's further checks, or an atlas."""
    if run.is_active:
        raise EarwireError(f"Work on {run.name} is already under way.")
    require_room()
    run.uncancel()
    run.tell("queued")
    start_worker()


def start_worker() -> None:
    """Start a worker unless one is running. It outlives the tab, and the app, that started it."""
    try:
        with _worker_lock().acquire(timeout=0):
            pass
    except Timeout:
        return
    with (folder("queue") / "worker.log").open("ab") as log:
        start_apart([*_PYTHON, "earwire.runs.jobs.queue"], log)


def work() -> None:
    # A job queued just before the lock is freed finds a worker, and starts none: so look again.
    while waiting():
        try:
            with _worker_lock().acquire(timeout=1):
                while due := waiting():
                    _work_on(due[0])
        except Timeout:
            return


if __name__ == "__main__":
    work()
