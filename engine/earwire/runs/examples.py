"""Paths that were traced in advance, so that a run can show some with no model and no audio."""

from dataclasses import asdict, dataclass

from earwire.circuit.wiring import Wiring
from earwire.runs.folder import Run
from earwire.storage import write_json

FILE = "examples.json"


@dataclass(frozen=True)
class Example:
    clip: str
    label: str
    # The margin is the log odds of the first of these answers against the second.
    contrast: list[str]
    margin: float
    # Of cutting each live edge to zero, in the order of the run's `Wiring`.
    effects: list[float]


def write_examples(run: Run, examples: list[Example]) -> None:
    write_json(run.path / FILE, [asdict(example) for example in examples])


def read_examples(run: Run, wiring: Wiring) -> list[Example]:
    try:
        examples = [Example(**row) for row in run.read(FILE)] if (run.path / FILE).exists() else []
        if any((len(e.effects), len(e.contrast)) != (len(wiring), 2) for e in examples):
            raise TypeError("it is for another circuit")
    except TypeError as error:
        raise run.damaged(FILE, error) from error
    return examples
