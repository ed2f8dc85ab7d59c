"""Speech and text: what is known of each without a model."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Medium:
    name: str
    default_model: str
    # Words for one item, for many, and for those that an interval resamples together.
    noun: str
    material: str
    groups: str
    # Words for what the model is given, for one place in that, and for where an idle head looks.
    given: str
    frame: str
    quiet: str

    @property
    def is_speech(self) -> bool:
        """Whether an item is a file of sound, with speakers, and with its times in seconds.

        A search may leave out some of its frames, though no token of a prompt. Its labels are a
        closed set, where a prompt's answers are words of a vocabulary.
        """
        return self is SPEECH

    def span(self, start: float, end: float) -> str:
        """Two times in words or, if they round alike, one."""
        if self.is_speech:
            first, last = f"{start:.2f}", f"{end:.2f}"
            return f"{first} s" if first == last else f"{first} to {last} s"
        first, last = f"{start:.0f}", f"{end:.0f}"
        return f"token {first}" if first == last else f"tokens {first} to {last}"


SPEECH = Medium(
    name="speech",
    default_model="facebook/wav2vec2-base-960h",
    noun="clip",
    material="audio",
    groups="speakers",
    given="the sound",
    frame="frame",
    quiet="silence",
)
TEXT = Medium(
    name="text",
    default_model="openai-community/gpt2",
    noun="prompt",
    material="prompts",
    groups="subjects",
    given="the prompt",
    frame="token",
    quiet="the start token",
)


def medium_of(text: object) -> Medium:
    return TEXT if text else SPEECH
