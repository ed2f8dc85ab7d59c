"""The one error type that stands for a user's mistake."""


class EarwireError(Exception):
    """Bad input or a request that cannot be met. The message is fit to show as it is."""
