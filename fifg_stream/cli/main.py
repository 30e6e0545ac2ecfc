"""The `fifg` program."""

import gc
import os
import sys
from typing import Annotated, NoReturn

import typer

from fifg_stream.cli import admin, cluster, files, local, questions, rejects, services, status
from fifg_stream.cli.groups import SingleValueCommand, with_groups
from fifg_stream.cli.terminal import fail, start_logging
from fifg_stream.errors import FifgError, OptionsNeeded

app = typer.Typer(
    help="Learn what sells together, live. Start with `fifg demo`.\n\n"
    "Every option can also be set in the environment: FIFG_MIN_SUPPORT for --min-support, and so on.",
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for panel, commands in (
    ("With no broker", (local.demo, local.run)),
    ("On Kafka", (services.replay, services.granulate, services.worker, rejects.rejects)),
    (
        "Ask a store",
        (
            questions.itemsets,
            questions.rules,
            questions.support,
            questions.compare,
            questions.recommend,
            questions.report,
        ),
    ),
    ("Operate", (status.status, files.files, files.remove, admin.granules, cluster.topics, admin.prune, admin.backup)),
    ("Recover", (cluster.skip, cluster.repair)),
):
    for command in commands:
        app.command(cls=SingleValueCommand, rich_help_panel=panel)(with_groups(command))


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"fifg {version('fifg-stream')}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[bool, typer.Option("--version", help="Show the version.", callback=_print_version)] = False,
) -> None:
    """Hold the options that come before any command."""


def program() -> NoReturn:
    """Run `main` as the installed program, with settings that suit a process which does nothing else."""
    gc.set_threshold(500_000)  # records and imports make objects by the million, and next to none is in a cycle
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # nothing here uses it, and its threads spin as they start
    try:
        main()
    finally:
        gc.freeze()  # or the exit would spend a tenth of a second collecting numba


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit. A failure becomes one line on standard error and an exit code."""
    if sys.stdout is None:
        fail("standard output is closed", 2)
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]  # results are the same bytes in any locale
    start_logging()
    try:
        sys.exit(app(sys.argv[1:] or ["--help"], prog_name="fifg", standalone_mode=False))
    except typer.TyperException as error:
        fail(" ".join(error.format_message().split()), error.exit_code)
    except OptionsNeeded as error:
        fail(error.cause, error.exit_code, error.suggestions)
    except FifgError as error:
        fail(str(error), error.exit_code)
    except MemoryError:
        fail("out of memory", 1)
    except OSError as error:
        fail(str(error), 1)
