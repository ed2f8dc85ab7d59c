"""What a run's `run.json` holds: all that was chosen before its search began."""

from typing import Any

from earwire.datasets.dataset import DataSummary
from earwire.records import Record

FORMAT_VERSION = 8
# Of the presets. It rises when the same settings come to mean another search.
EDITION = 6


class Manifest(Record):
    format_version: int
    created: str
    # The choices of `Settings`.
    settings: dict[str, Any]
    # Of the presets. A run of format 7 or 8 that states none has the fourth.
    edition: int | None = None
    # The device that was asked for. None is the best that there is.
    device: str | None
    # Whether `earwire check` made it for another run.
    is_control: bool
    data: DataSummary
    # The fields of `DataOptions`.
    data_options: dict[str, Any]
