"""The `shrinkage` command: options in, a library call, output out.

Modules here import the library inside their functions, so that `--help` does not wait for it.
"""

import atexit
import gc
import io
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from shrinkage import __version__
from shrinkage.cli.shared.messages import plain_notes, tell
from shrinkage.cli.shared.options import add_command
from shrinkage.core.errors import ShrinkageError
from shrinkage.core.jit import allow_interpreting

REFUSED, MISUSED, INTERRUPTED = 1, 2, 130
COMMANDS = (
    "fit",
    "rates",
    "means",
    "experiments",
    "consistency",
    "splits",
    "trial",
    "league",
    "backtest",
    "design",
    "predict",
    "update",
)
INTERPRETED = 0.15  # seconds, or about half of what it takes to load Numba


def application(commands: Sequence[str] = COMMANDS) -> typer.Typer:
    """With these of the modules in `commands/`. Each that is left out saves the time to build its options."""
    app = typer.Typer(
        add_completion=False, rich_markup_mode=None, context_settings={"help_option_names": ["-h", "--help"]}
    )
    app.callback(invoke_without_command=True)(_root)
    for name in commands:
        module = import_module(f"shrinkage.cli.commands.{name}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            add_command(app, name, module.command)
    return app


def _root(
    context: typer.Context,
    version: Annotated[bool, typer.Option("--version", help="Show the version and exit.")] = False,
) -> None:
    """Estimate and rank many things from little, uneven data."""
    if version or context.invoked_subcommand is None:
        print(f"shrinkage {__version__}" if version else context.get_help())
        raise typer.Exit


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Run the command, on the program's own arguments by default, and exit with its status."""
    if arguments is None:
        _collect_less()
        _buffer_output()
        allow_interpreting(INTERPRETED)
    first = (sys.argv[1:] if arguments is None else arguments)[:1]
    app = application([name for name in first if name in COMMANDS] or COMMANDS)
    try:
        with plain_notes():
            status = typer.main.get_command(app).main(arguments, "shrinkage", standalone_mode=False)
    except (KeyboardInterrupt, typer.Abort) as stop:
        if isinstance(stop.__context__, EOFError):  # Typer takes any file cut short for Ctrl-D at a prompt
            raise stop.__context__ from None
        status = INTERRUPTED
    except ShrinkageError as error:
        status = _refuse(str(error), REFUSED)
    except MemoryError:
        status = _refuse("There is not enough memory. Use fewer rows or a smaller model.", REFUSED)
    except Exception as error:
        # Typer's usage errors come from Click or from its own copy of Click, depending on its version.
        if not hasattr(error, "format_message"):
            raise
        context = getattr(error, "ctx", None)
        command = context.command_path if context else "shrinkage"
        status = _refuse(f"{error.format_message()}\nSee '{command} --help'.", MISUSED)
    sys.exit(status or 0)


def _collect_less() -> None:
    """Scanning the objects that imports create, then again at exit, takes longer than a small fit."""
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)


def _buffer_output() -> None:
    """Under PYTHONUNBUFFERED, a write may take only a part of its bytes and report no error."""
    if isinstance(getattr(sys.stdout, "buffer", None), io.RawIOBase):
        sys.stdout = open(  # noqa: SIM115
            sys.stdout.fileno(), "w", encoding=sys.stdout.encoding, errors=sys.stdout.errors, closefd=False
        )


def _refuse(message: str, status: int) -> int:
    tell("Error", message)
    return status
