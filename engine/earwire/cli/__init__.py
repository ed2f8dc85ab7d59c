"""The `earwire` command. Each subcommand is a function of the Python interface, with the same
parameters and defaults, whose answer is printed."""

import atexit
import errno
import gc
import inspect
import io
import json
import logging
import os
import sys
from collections.abc import Callable, Sequence
from typing import Annotated, Any

import typer

import earwire
from earwire import EarwireError, windows
from earwire.cli import atlas, experiments, explaining, options
from earwire.cli.serve import serve
from earwire.datasets.download import download
from earwire.home import ask_for_large_pages
from earwire.present import study_table, terminal
from earwire.present.places import Place, Removed
from earwire.progress import bars, counting
from earwire.runs.folder import keeping, registry

_INTERRUPTED = 130

# With no markup mode, nothing that a user types is read as Rich's markup.
app = typer.Typer(
    add_completion=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print(text: str) -> None:
    encoding = sys.stdout.encoding or "utf-8"
    try:
        print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)
    except OSError as error:
        # The reader, such as `head`, has all that it wants. Windows calls that an invalid argument.
        if error.errno not in (errno.EPIPE, errno.EINVAL):
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _keep_ipa_in_files() -> None:
    """On Windows, what is piped or sent to a file would be in a code page that has no IPA."""
    if windows.IS_WINDOWS and not os.environ.get("PYTHONIOENCODING"):
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(encoding="utf-8", errors="backslashreplace")


def _print_version(is_wanted: bool) -> None:
    if is_wanted:
        _print(f"earwire {earwire.__version__}")
        raise typer.Exit


@app.callback()
def _earwire(
    json: Annotated[bool, typer.Option("--json", help="Print only JSON")] = False,
    version: Annotated[
        bool, typer.Option("--version", help="Print the version", callback=_print_version)
    ] = False,
) -> None:
    """Find and check circuits in speech transformers."""


def _add(
    name: str, function: Callable[..., Any], as_text: Callable[[Any], str] | None, **meanings: Any
) -> None:
    """
    Args:
        name: of the subcommand.
        function: what it calls.
        as_text: how its answer reads without `--json`. None: it has no answer.
        meanings: for those of its parameters that are not as in `options.PARAMETERS`.
    """
    parameters = inspect.signature(function).parameters

    def command(context: typer.Context, **given: Any) -> None:
        wants_json = given.pop("json", False) or context.find_root().params["json"]
        if "progress" in parameters:
            given["progress"] = True
        answer = function(**options.as_keywords(given))
        if as_text:
            _print(json.dumps(answer, indent=2) if wants_json else as_text(answer))
        if function is earwire.discover and answer.collapsed:
            raise EarwireError("the search collapsed. Try higher densities or more steps.")

    defaults = {key: parameter.default for key, parameter in parameters.items()}
    defaults["context"] = None
    if as_text:
        defaults["json"] = False
    annotations = options.PARAMETERS | meanings | {"context": typer.Context}
    command.__signature__ = inspect.Signature(  # type: ignore[attr-defined]
        [
            inspect.Parameter(
                key, inspect.Parameter.KEYWORD_ONLY, default=default, annotation=annotations[key]
            )
            for key, default in defaults.items()
            if key not in ("progress", "k")  # bars are always drawn, and `--window` holds k
        ]
    )
    summary = (function.__doc__ or "").partition("\n")[0]
    app.command(name, cls=options.Command, help=summary, short_help=summary)(command)


def _remove(run: str, upload: bool = False, yes: bool = False) -> Removed:
    """Delete a run or an upload for good."""
    if not yes and sys.stdin.isatty():
        if not upload:
            keeping.require_idle(registry.find(run))
        path = keeping.find_upload(run) if upload else registry.find(run).path
        print(keeping.removal(path, upload), "[y/N] ", end="", file=sys.stderr, flush=True)
        if sys.stdin.readline().strip().lower() not in ("y", "yes"):
            raise EarwireError("Nothing was removed.")
    return earwire.remove(run, upload=upload)


def _download(corpus: str) -> Place:
    """Fetch a public corpus."""
    with bars() as report:
        path = download(corpus, counting(report, "Downloading"))
    return Place(path=str(path))


_MOVED_DATA = options.option(str, "FOLDER", "The run's data, if it has moved")
_RUN_OR_MODULE = options.argument(str, "RUN", f"{options.RUN}, or a module")
_CLIPS_OR_FOLDER = options.argument(list[str], "CLIP", f"{options.CLIP}; or a folder of clips")
_TABLE = options.option(str, "FILE", "A CSV file for the rows")
_BY_CLIP = options.option(
    options.one_of(["clip"]), None, "Over a dataset: add a row for each clip and part"
)
_TEST_DATA = options.argument(str, "DATA", f"{options.DATA} (default: the run's test clips)")

for one in (*explaining.SUBCOMMANDS, *atlas.SUBCOMMANDS, *experiments.SUBCOMMANDS):
    _add(one.name, one.function, one.as_text, **one.meanings)
_add("data", earwire.describe, terminal.dataset)
_add("discover", earwire.discover, terminal.run)
_add("show", earwire.show, terminal.run)
_add("summarise", earwire.summarise, terminal.summary, data=_MOVED_DATA)
_add("evaluate", earwire.evaluate, terminal.evaluation, data=_TEST_DATA, out=_TABLE)
_add("lens", earwire.lens, terminal.lens, clips=_CLIPS_OR_FOLDER)
_add("predict", earwire.predict, terminal.predictions, run=_RUN_OR_MODULE)
_add("trace", earwire.trace, terminal.trace, out=_TABLE, by=_BY_CLIP)
_add("compare", earwire.compare, terminal.comparison)
_add("report", earwire.report, terminal.report, out=options.option(str, "FOLDER", "Where it goes"))
_add("check", earwire.check, terminal.run, data=_MOVED_DATA)
_add(
    "study",
    earwire.study,
    study_table.as_text,
    file=options.argument(str, "FILE", "The study's TOML"),
)
_add("export", earwire.export, terminal.export, out=options.option(str, "FILE", "Where it goes"))
_add("import", earwire.import_run, terminal.run, file=options.argument(str, "FILE", "The zip"))
_add("runs", earwire.list_runs, terminal.runs)
_add("uploads", earwire.list_uploads, terminal.uploads)
_add("rename", earwire.rename, terminal.renaming)
_add("remove", _remove, terminal.removal)
_add("download", _download, lambda answer: answer.path)
_add("app", serve, None)


def main(arguments: Sequence[str] | None = None) -> int:
    """The exit code: 1 for a mistake, and 2 for bad usage."""
    ask_for_large_pages()
    _keep_ipa_in_files()
    gc.set_threshold(100_000)  # or a second of the start goes to collecting while libraries load
    atexit.register(gc.freeze)  # or Python takes over a second to take the libraries apart
    logger = logging.getLogger("earwire")
    handler = logging.StreamHandler()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        typer.main.get_command(app).main(arguments, "earwire", windows_expand_args=False)
    except (EarwireError, OSError) as error:
        print(f"earwire: {error}", file=sys.stderr)
        return 1
    except SystemExit as end:
        if end.code == _INTERRUPTED:
            print("earwire: interrupted. The same command resumes a search.", file=sys.stderr)
        return int(end.code or 0)
    finally:
        logger.removeHandler(handler)
    return 0
