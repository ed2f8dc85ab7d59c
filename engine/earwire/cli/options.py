"""How each parameter of the Python interface is given on the command line."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Annotated, Any, Literal

import typer
from typer.core import TyperCommand

from earwire import EarwireError, sharing
from earwire.datasets.columns import parse_columns
from earwire.datasets.download import CORPORA
from earwire.datasets.labels import parse_groups
from earwire.present.export import FORMATS
from earwire.question import ablations
from earwire.search.settings import METHODS, PRESETS, READOUTS, SETUPS, WINDOWS
from earwire.speech.medium import SPEECH, TEXT


@dataclass(frozen=True)
class Subcommand:
    name: str
    # What it calls. The first line of its docstring is the help.
    function: Callable[..., Any]
    # How its answer reads without `--json`. None: it has no answer.
    as_text: Callable[[Any], str] | None
    # For those of the function's parameters that are not as in `PARAMETERS`.
    meanings: dict[str, Any] = field(default_factory=dict)


def argument(kind: Any, metavar: str, help: str) -> Any:
    return Annotated[kind, typer.Argument(metavar=metavar, help=help)]


def option(kind: Any, metavar: str | None, help: str, *flags: str) -> Any:
    return Annotated[kind, typer.Option(*flags, metavar=metavar, help=help)]


def switch(flag: str, help: str) -> Any:
    return Annotated[bool, typer.Option(flag, help=help, show_default=False)]


def one_of(choices: Iterable[str]) -> Any:
    return Literal[tuple(choices)]


RUN = "A run's folder or its listed name"
DATA = "A folder of label folders, a table of clips or prompts, a corpus, 'demo' or 'ioi'"
CLIP = "An audio file or, for a text model, a prompt"
# Where these can be repeated, they also take several values at once.
_TAKE_LISTS = {"--tokens", "--by", "--context"}
_MODELS = f"{SPEECH.default_model}; a search on prompts takes {TEXT.default_model}"

# By the parameter's name. A command may give one another meaning.
PARAMETERS = {
    "run": argument(str, "RUN", RUN),
    "runs": argument(list[str], "RUN", RUN),
    "data": argument(str, "DATA", DATA),
    "clips": argument(list[str], "CLIP", CLIP),
    "clip": argument(str, "CLIP", f"{CLIP}; or a dataset"),
    "name": argument(str, "NAME", "Its new name"),
    "corpus": argument(one_of(CORPORA), "CORPUS", ", ".join(CORPORA)),
    "json": switch("--json", "Print only JSON"),
    "device": option(str, "DEVICE", "cuda, cuda:N, mps or cpu (default: the first found)"),
    # Reading the data.
    "task": option(str, "NAME", "A corpus's task, or the table's column that holds the labels"),
    "columns": option(str, "path=NAME,...", "What a table calls its columns"),
    "numeric": switch("--numeric", "The labels are numbers to predict"),
    "tier": option(str, "NAME", "The TextGrid tier that holds the labels"),
    "groups": option(list[str], "CLASS=a,b", "Keep these labels, as one class", "--group"),
    "skip_bad": switch("--skip-bad", "Leave out unusable clips or rows, and name them"),
    "fold": option(int, "N", "Test on this one of five folds, 0 to 4"),
    "splits_from": option(str, "RUN", "Take that run's splits, to share its test clips"),
    # Searching.
    "out": option(str, "FOLDER", "Where it goes (default: a new folder in earwire's home)"),
    "model": option(str, "ID", f"A Hugging Face id or a folder (default: {_MODELS})"),
    "preset": option(one_of(PRESETS), None, "Settles the sizes and steps that are not given"),
    "setup": option(one_of(SETUPS), "NAME", ", ".join(SETUPS)),
    "method": option(one_of(METHODS), None, "Of a faithful search (default: learned)"),
    "readout": option(one_of(READOUTS), None, "The model's own head, or one fitted to it"),
    "language": option(str, "CODE", "For Whisper or MMS, as de or deu (default: the checkpoint's)"),
    "window": option(str, "KIND[:K]", f"{', '.join(WINDOWS)}, with its k if that is not 2: qkv:3"),
    "seed": option(int, "N", "Of every random draw"),
    "blocks": option(int, "N", "Use only this many of the model's first blocks"),
    "weight_density": option(float, "SHARE", "The share of weights to keep, as 0.05"),
    "edge_density": option(str, "SHARE", "The share of edges to keep, or auto"),
    "steps": option(int, "N", "Steps of the setup's first phase"),
    "edge_steps": option(int, "N", "Steps of the edge phase"),
    "weighted": switch("--weighted/--unweighted", "Rare labels count for more (default: they do)"),
    "against": option(str, "RUN", "A run of another task, to compare circuits with"),
    "ray": option(str, "ADDRESS", "Spread the runs over this Ray cluster"),
    # Asking of a run or a model.
    "by": option(one_of(["clip", "speaker", "label"]), None, "Add a row for each"),
    "unseen": switch("--unseen", "Leave out the clips and speakers that the search met"),
    "contrast": option(tuple[str, str], "A B", "Set only these two labels against each other"),
    "counterfactual": option(str, "CLIP", "What a faithful circuit's pruned edges carry"),
    "scored": option(tuple[float, float], "START END", "The seconds that the answer is read from"),
    "cut": option(one_of(ablations.names()), None, "What a cut edge carries (default: as pruned)"),
    "top": option(int, "N", "How many of the strongest edges are cut"),
    "tokens": option(list[str], "TOKEN...", "Those whose probabilities are wanted"),
    "weights": switch("--weights", "Compare their weight masks too"),
    "nodes": option(int, "N", "At most so many nodes or groups"),
    # Files.
    "format": option(one_of(FORMATS), None, "What to write"),
    "upload": switch("--upload", "RUN is the name of an upload"),
    "yes": switch("--yes", "Do not ask first"),
    # The app.
    "port": option(int, "N", "Where it listens (default: 8501)"),
    "share": option(one_of(sharing.MODES), None, "Serve others: read-only, or with sign-in"),
    "host": option(list[str], "NAME", "With --share: a name that visitors use"),
    "allow": option(list[str], "EMAIL", "Who may sign in, or a whole @domain"),
    "data_root": option(list[str], "FOLDER", "A folder that they may read from"),
}


def _window(text: str) -> dict[str, Any]:
    kind, _, k = text.partition(":")
    if kind not in WINDOWS or (k and not k.isdecimal()):
        raise EarwireError(f"Give --window one of {', '.join(WINDOWS)}, or with its k, as qkv:3.")
    return {"window": kind, "k": int(k)} if k else {"window": kind}


def as_keywords(options: dict[str, Any]) -> dict[str, Any]:
    """For the Python interface, in which a few of them have another form."""
    keywords = {name: value for name, value in options.items() if value is not None}
    try:
        if "groups" in keywords:
            keywords["groups"] = parse_groups(options["groups"])
        if "columns" in keywords:
            keywords["columns"] = parse_columns(options["columns"])
        if "window" in keywords:
            keywords |= _window(options["window"])
        if keywords.get("edge_density", "auto") != "auto":
            keywords["edge_density"] = float(options["edge_density"])
    except EarwireError as error:
        raise typer.BadParameter(str(error)) from None
    except ValueError:
        raise typer.BadParameter("Give --edge-density a share, as 0.05, or auto.") from None
    return keywords


class Command(TyperCommand):
    """Takes `--tokens A B C`, and negative numbers and prompts that begin with a dash.

    For those, Typer has to let unknown options through. So misspelt ones are refused here.
    """

    ignore_unknown_options = True

    def parse_args(self, context: Any, words: list[str]) -> list[str]:
        # With a short option `-h`, Typer would find it among the letters of "- oh".
        context.help_option_names = ["--help"]
        values_of = {
            flag: 0 if getattr(parameter, "is_flag", False) else parameter.nargs
            for parameter in self.get_params(context)
            for flag in parameter.opts + parameter.secondary_opts
        }
        repeatable = (one.opts[0] for one in self.get_params(context) if one.multiple)
        lists = _TAKE_LISTS.intersection(repeatable)
        end = words.index("--") if "--" in words else len(words)
        spelt_out = []
        last_option = ""
        values_due = 0
        for word in words[:end]:
            word = "--help" if word == "-h" else word
            flag = re.fullmatch(r"(--?[a-zA-Z][\w-]*)(=.*)?", word, re.DOTALL)
            if flag and values_due:
                context.fail(f"Option {last_option!r} lacks a value.")
            if flag and flag[1] not in values_of:
                context.fail(f"No such option: {flag[1]}")
            if flag:
                last_option = word
                values_due = 0 if flag[2] else values_of[word]
            elif values_due:
                values_due -= 1
            elif last_option in lists:
                spelt_out.append(last_option)
            spelt_out.append(word)
        return super().parse_args(context, spelt_out + words[end:])
