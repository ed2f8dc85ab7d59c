"""Prompts in the place of clips: typing them, and showing their tokens."""

from functools import partial

import streamlit as st

from earwire import EarwireError
from earwire.circuit import Circuit
from earwire.datasets.dataset import Clip
from earwire.explain.response import Response
from earwire.runs.folder.run import Run
from earwire.speech.utterance import Prompt
from pages.widgets.common import runs, text, url, visit
from pages.widgets.listen.clip_choice import MOST_IN_SERIES

INVITATION = "Type into it"
ORIGINS = ()
MOST_CHARACTERS = 400


def _examples(run: Run) -> list[Clip]:
    """Test prompts, the first two with different answers."""
    test = [clip for clip in runs.view(run).clips if clip.split == "test"]
    return [*{clip.label: clip for clip in test}.values(), *test]


def _responses(run: Run, typed: list[str], may_pair: bool = False) -> list[Response[Circuit]]:
    if any(len(prompt) > MOST_CHARACTERS for prompt in typed):
        raise EarwireError(
            f"A prompt here has at most {MOST_CHARACTERS} characters.",
            "`earwire trace` takes longer.",
        )
    extra = url.words(
        "More answers",
        "answers",
        placeholder="Other words to score, with spaces between",
        help="Each must be one token. The run's own answers are always scored.",
        width=380,
    ).split()
    shared = runs.circuit(run)
    key = (id(shared), *extra)
    (circuit,) = visit.kept("answers", [(key, partial(shared.with_answers, extra))])
    others: list[str | None] = [None] * len(typed)
    pairs = circuit.question.is_paired and may_pair
    if pairs and len(typed) == 2:
        others = [typed[1], typed[0]]
    elif pairs:
        hint = "As many tokens. Left empty, one of the run's prompts is taken."
        others = [url.words("Counterfactual", "counterfactual", placeholder=hint).strip() or None]
    wanted = [
        ((key, prompt, other), partial(circuit.respond, prompt, counterfactual=other))
        for prompt, other in zip(typed, others, strict=True)
    ]
    return visit.kept("heard", wanted)


def few(run: Run, origin: None, letters: str) -> list[Response[Circuit]]:
    typed = []
    first, second, *_ = _examples(run) * 2
    for letter, example in zip(letters, (first, first.counterfactual or second), strict=False):
        if not st.query_params.get(letter.lower(), "").strip():
            url.put(letter.lower(), example.name)
        clears = ("for", "against", "time")
        typed.append(url.words(f"Prompt {letter}", letter.lower(), clears=clears))
    return _responses(run, typed, may_pair=True)


def many(run: Run, origin: None) -> dict[str, list[Response[Circuit]]]:
    lines = url.words("Prompts, one on each line", "clips", widget=st.text_area).splitlines()
    typed = [line.strip() for line in lines if line.strip()]
    if len(typed) > MOST_IN_SERIES:
        raise EarwireError(f"A series holds at most {MOST_IN_SERIES} prompts.", "Leave some out.")
    if len(typed) < 2:
        text.say("Give two or more prompts, each a little changed from the one before.", "muted")
        return {}
    return {"": _responses(run, typed)}


def tokens(letter: str, prompt: Prompt, window: tuple[float, float] | None) -> None:
    inside = range(*map(int, window)) if window else range(0)
    text.chips(f"Tokens of prompt {letter}", prompt.tokens, inside)
    text.say("The model reads these tokens, and predicts the next.", "muted")
