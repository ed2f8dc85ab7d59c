"""The command that makes a run again."""

from collections.abc import Mapping
from typing import Any

from earwire.search.settings import Settings, applicable
from earwire.windows import as_typed

# A run's heading always names these, so they are no departure from its preset.
_IN_THE_HEADING = ("model", "preset", "setup", "seed")


def _words(option: str, value: Any) -> list[str]:
    """One option as it is typed."""
    flag = "--" + option.replace("_", "-")
    if option == "weighted":
        return ["--unweighted"]
    if option == "columns":
        return [flag, ",".join(f"{role}={column}" for role, column in value.items())]
    if option == "groups":
        groups = [f"{name}={','.join(labels)}" for name, labels in value.items()]
        # An empty one takes the place of those that a dataset was kept with.
        return [word for group in groups or [""] for word in ("--group", group)]
    return [flag] if value is True else [flag, str(value)]


def typed_options(choices: Mapping[str, Any]) -> str:
    """Those of a search's `choices` that change its preset, as they are typed."""
    words = []
    for option, value in choices.items():
        is_default = value == getattr(Settings, option)
        if not is_default and option not in (*_IN_THE_HEADING, "control", "window", "k"):
            words += _words(option, value)
    if choices.get("window"):
        words += ["--window", f"{choices['window']}:{choices['k']}"]
    return as_typed(words)


def options_of(manifest: Mapping[str, Any]) -> str:
    """The options that changed the preset of the run with this `run.json`."""
    return typed_options(applicable(manifest["settings"]))


def command_of(manifest: Mapping[str, Any], data: str) -> str:
    """For the run with this `run.json`, whose dataset lies at `data`."""
    words = ["earwire", "discover", data]
    for option, value in manifest["data_options"].items():
        if option != "confined" and value is not None and value is not False:
            words += _words(option, value)
    choices = applicable(manifest["settings"])
    for option in _IN_THE_HEADING:
        words += _words(option, choices[option])
    return f"{as_typed(words)} {typed_options(choices)}".strip()
