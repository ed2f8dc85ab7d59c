"""Find, check and explore the circuit that a speech transformer uses for a task.

The public interface is the names in `__all__`, which mirror the commands and return what their
`--json` prints. Every submodule is internal.
"""

__version__ = "0.1.0"

from earwire.api import (
    check,
    describe,
    discover,
    evaluate,
    export,
    import_run,
    list_runs,
    predict,
    show,
    study,
    trace,
)
from earwire.errors import EarwireError

__all__ = [
    "EarwireError",
    "check",
    "describe",
    "discover",
    "evaluate",
    "export",
    "import_run",
    "list_runs",
    "predict",
    "show",
    "study",
    "trace",
]
