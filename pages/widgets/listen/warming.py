"""Making a model ready while its first visitor still looks at the example."""

from functools import cache

from pages.widgets.listen import examples
from pages.widgets.listen.desk import Desk, ModelChoice
from pages.widgets.listen.line import LINE, Task


class _Warming:
    """It hears, explains and aligns the example once, which loads all that a first clip needs."""

    def __init__(self, model: ModelChoice) -> None:
        self._model = model
        self._is_due = True

    def due(self) -> Task | None:
        return Task("Loading the model", self._warm, is_urgent=False) if self._is_due else None

    def _warm(self) -> None:
        self._is_due = False
        desk = Desk(self._model, examples.clip_of("one"))
        desk.tiers = None
        while (task := desk.due()) and task.is_urgent and len(LINE) <= 1:
            task.do()


@cache
def begin(model: ModelChoice) -> None:
    """Once for each model."""
    LINE.join(_Warming(model))
