"""Matching a dataset with a model: clips need a speech model, and prompts a text model."""

from functools import cache

from earwire.data import Clip, Dataset
from earwire.data.prompts import without_unreadable
from earwire.data.readers.prompt_table import KIND
from earwire.discovery.pipeline import has_own_head
from earwire.discovery.recipe import blocks_for
from earwire.discovery.settings import Settings, default_model
from earwire.errors import EarwireError
from earwire.models.loading import model_classes, model_shape, model_vocabulary


def paired(dataset: Dataset, model: str, skip_bad: bool) -> Dataset:
    """What the model can read of the dataset. A public corpus always has rows that it cannot."""
    if model_shape(model).causal != dataset.is_text:
        held, kind = ("prompts", "text") if dataset.is_text else ("audio", "speech")
        raise EarwireError(
            f"{dataset.name} holds {held}, which {model} cannot read. Choose a {kind} model, such "
            f"as {default_model(dataset.is_text)}."
        )
    if not dataset.is_text:
        return dataset
    vocabulary = model_vocabulary(model)
    token = cache(vocabulary.answer)

    def check(clip: Clip) -> None:
        vocabulary.prompt(clip.name)
        if token(clip.label) == (token(clip.wrong) if clip.wrong else None):
            raise EarwireError("its two answers are the same token")

    return without_unreadable(dataset, check, skip_bad or dataset.kind != KIND)


def blocks_used(dataset: Dataset, settings: Settings) -> int | None:
    """At most how many of the model's first blocks a search uses (None: all)."""
    return blocks_for(settings, has_own_head(dataset, settings, model_classes(settings.model)))
