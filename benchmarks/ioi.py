"""Circuits for IOI in GPT-2 against the heads of Wang et al. (2022), under two counterfactuals.

python benchmarks/ioi.py [RUN ...]

Each seed is also scored on new prompts, on which no choice of method can have been made.
"""

import random
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from scipy.stats import hypergeom

import earwire
from earwire.runs.comparing import seeds_of
from earwire.runs.folder.registry import find
from earwire.runs.folder.run import Run
from earwire.spreadsheet import to_csv

PUBLISHED = {
    "duplicate token": "0.1 0.10 3.0",
    "previous token": "2.2 4.11",
    "induction": "5.5 5.8 5.9 6.9",
    "S-inhibition": "7.3 7.9 8.6 8.10",
    "name mover": "9.6 9.9 10.0",
    "backup name mover": "9.0 9.7 10.1 10.2 10.6 10.10 11.2 11.9",
    "negative name mover": "10.7 11.10",
}
HEADS = 144


def heads_held(name: str) -> None:
    ours = {head[1:].replace("h", "") for head in earwire.show(name)["heads"]}
    missing = {role: sorted(set(heads.split()) - ours) for role, heads in PUBLISHED.items()}
    published = sum(len(heads.split()) for heads in PUBLISHED.values())
    found = published - sum(map(len, missing.values()))
    chance = hypergeom(HEADS, published, len(ours))
    print(
        f"{name}: {found} of the {published} published heads among {len(ours)} (chance "
        f"{chance.mean():.1f}, p = {chance.sf(found - 1):.2g}); it lacks {missing}"
    )


class Prompt(NamedTuple):
    text: str
    correct: str
    wrong: str


def flipped(prompt: Prompt) -> str:
    return f" {prompt.correct} ".join(prompt.text.rsplit(f" {prompt.wrong} ", 1))


class Prompts:
    """A run's test prompts, and changes of their names."""

    def __init__(self, run: Run) -> None:
        self.test = [Prompt(clip.name, clip.label, clip.wrong or "") for clip in run.test_clips]
        self._met = {clip.name for clip in run.clips}
        self._names = sorted({clip.label for clip in run.clips})
        self._rng = random.Random(0)

    def strangers(self, prompt: Prompt) -> str:
        named = (prompt.correct, prompt.wrong)
        others = iter(self._rng.sample([one for one in self._names if one not in named], 3))
        return " ".join(next(others) if word in named else word for word in prompt.text.split())

    def renamed(self, prompt: Prompt) -> Prompt:
        """With two other names, so that it is in none of the run's splits."""
        while True:
            correct, wrong = self._rng.sample(self._names, 2)
            swaps = {prompt.correct: correct, prompt.wrong: wrong}
            text = " ".join(swaps.get(word, word) for word in prompt.text.split())
            if text not in self._met:
                return Prompt(text, correct, wrong)


def score(title: str, run: Run, prompts: list[Prompt], counterfactuals: list[str]) -> None:
    rows = [
        {"prompt": text, "correct": correct, "wrong": wrong, "counterfactual": counterfactual}
        for (text, correct, wrong), counterfactual in zip(prompts, counterfactuals, strict=True)
    ]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch, "prompts.csv")
        path.write_bytes(to_csv(rows))
        found = earwire.evaluate(run.path, path)
    print(f"  {title}: {found['faithfulness']}, margins {found['margin']}", flush=True)


def faithfulness(run: Run) -> None:
    prompts = Prompts(run)
    for change in (flipped, prompts.strangers):
        score(change.__name__, run, prompts.test, [change(prompt) for prompt in prompts.test])
    fresh = [prompts.renamed(prompt) for prompt in prompts.test]
    counterfactuals = [prompts.strangers(prompt) for prompt in fresh]
    for seed in seeds_of(run, {}):
        score(f"new prompts, seed {seed.settings.seed}", seed, fresh, counterfactuals)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("ioi-faithful", "ioi"):
        heads_held(name)
        faithfulness(find(name))
