"""The errors that stand for a user's mistake."""


class EarwireError(Exception):
    """Bad input or a request that cannot be met. The message is fit to show as it is."""


class NoSuchChoice(EarwireError):
    """A task, column or tier that the data does not have. The app offers `choices` in a menu."""

    def __init__(self, message: str, asked: str | None, choices: list[str]) -> None:
        super().__init__(message)
        self.asked, self.choices = asked, choices
