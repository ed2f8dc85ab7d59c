"""What a user chooses for one discovery. Importing this file does not import PyTorch."""

from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

from earwire.errors import EarwireError

DEFAULT_MODEL = "facebook/wav2vec2-base-960h"
DEFAULT_TEXT_MODEL = "openai-community/gpt2"
PRESETS = ("quick", "standard", "paper")
WINDOWS = ("qk", "qkv", "qkv-mlp")


@dataclass(frozen=True)
class Setup:
    summary: str
    randomised: Literal["blocks", "all"] | None = None
    head: Literal["fitted", "random", "tuned"] = "fitted"
    weights: bool = True
    edges: bool = True
    shuffled: bool = False


SETUPS = {
    "discogp": Setup("masks on weights, then on edges"),
    "weights-only": Setup("discogp's weight masks, with every edge", edges=False),
    "edges-only": Setup("masks on edges, with every weight", weights=False),
    "frozen": Setup("a head on the whole model, no masks", weights=False, edges=False),
    "finetuned": Setup(
        "the top two blocks and the head trained, no masks",
        head="tuned",
        weights=False,
        edges=False,
    ),
    "random-head": Setup("discogp under a head that is never fitted", head="random"),
    "random-baseline": Setup("discogp on a random encoder and head", "all", "random"),
    "qk": Setup("discogp, with queries and keys reading only the last blocks"),
    "qkv": Setup("discogp, with all attention inputs reading only the last blocks"),
    "qkv-mlp": Setup("discogp, with attention and MLPs reading only the last blocks"),
}
# What each control of the evidence card changes in a run's setup.
CONTROLS: dict[str, dict[str, Any]] = {
    "random-head": {"head": "random"},
    "random-baseline": {"head": "random", "randomised": "all"},
    "random-blocks": {"randomised": "blocks"},
    "shuffled-labels": {"shuffled": True},
}


def default_model(text: bool) -> str:
    return DEFAULT_TEXT_MODEL if text else DEFAULT_MODEL


def _choose(what: str, value: object, choices: Any) -> None:
    if not isinstance(value, str) or value not in choices:
        raise EarwireError(f"There is no {what} {value!r}. Choose from: {', '.join(choices)}.")


def _whole(what: str, value: object, least: int) -> None:
    if type(value) is not int or not least <= value < 2**31:
        raise EarwireError(f"{what} must be a whole number, {least} or more, not {value!r}.")


@dataclass(frozen=True, kw_only=True)
class Settings:
    """`None` leaves a choice to the preset. `docs/commands.md` describes each field."""

    model: str = DEFAULT_MODEL
    preset: str = "quick"
    setup: str = "discogp"
    window: str | None = None
    k: int = 2
    seed: int = 0
    blocks: int | None = None
    weight_density: float | None = None
    edge_density: float | None = None
    steps: int | None = None
    weighted: bool = True
    control: str | None = None
    # Not a choice: a run is resumed and checked under the presets that it began with. Edition 1
    # has another `standard` recipe, and fits a head even to a fine-tuned classifier.
    edition: int = 2

    def __post_init__(self) -> None:
        if not isinstance(self.model, str) or not self.model.strip():
            raise EarwireError("Name a model: a Hugging Face id or a folder.")
        _choose("preset", self.preset, PRESETS)
        _choose("setup", self.setup, SETUPS)
        if self.control is not None:
            _choose("control", self.control, CONTROLS)
        self._settle_window()
        _whole("The window's k", self.k, 1)
        _whole("The seed", self.seed, 0)
        for what, count in (("blocks", self.blocks), ("steps", self.steps)):
            if count is not None:
                _whole(f"The number of {what}", count, 1)
        if not isinstance(self.weighted, bool):
            raise EarwireError(f"weighted must be true or false, not {self.weighted!r}.")
        for what, density in (("weight", self.weight_density), ("edge", self.edge_density)):
            if density is not None and not (isinstance(density, float) and 0 < density < 1):
                raise EarwireError(
                    f"The {what} density is a share between 0 and 1, such as 0.05, not {density!r}."
                )
            if density is not None and self.preset == "paper":
                raise EarwireError("The paper preset ramps a penalty and takes no target density.")

    def _settle_window(self) -> None:
        """A window's setup is `discogp` with that window: make the two spellings equal."""
        window = self.window
        if window is not None:
            _choose("window", window, WINDOWS)
            if not SETUPS[self.setup].edges:
                raise EarwireError(f"The setup {self.setup} learns no edges, so it has no window.")
        if self.setup in WINDOWS:
            if window not in (None, self.setup):
                raise EarwireError(f"The setup {self.setup} cannot have the window {window}.")
            object.__setattr__(self, "window", self.setup)
        elif self.setup == "discogp" and window is not None:
            object.__setattr__(self, "setup", window)

    @property
    def choices(self) -> dict[str, Any]:
        return {name: value for name, value in asdict(self).items() if name != "edition"}

    @property
    def plan(self) -> Setup:
        return replace(SETUPS[self.setup], **CONTROLS.get(self.control or "", {}))
