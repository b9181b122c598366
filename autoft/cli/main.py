"""The command line. It imports a command's code only to run it, so that --help is quick."""

import argparse
import contextlib
import sys
from collections.abc import Sequence
from typing import NoReturn

import autoft
from autoft.core.errors import AutoftError, InputError, explain, suggest

COMMANDS = {
    "run": "search for a script's best hyperparameters",
    "resume": "go on after a stop, or give a finished search more",
    "init": "draft params.yaml from the script's own options",
    "check": "run the first trial only, and show where its scores are read",
    "status": "look at a running or ended search",
    "report": "write a search's report.html",
    "confirm": "rerun the winner and the starting point on fresh seeds",
}


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    try:
        command = _command(words[:1])
        from autoft.cli.arguments import dispatch

        parser = Parser(
            prog=f"autoft {command}",
            description=COMMANDS[command],
            allow_abbrev=False,
            add_help=False,
        )
        return dispatch(command, parser, words[1:])
    except KeyboardInterrupt:
        return 130
    except (AutoftError, OSError) as error:
        return _complain(explain(error))


def _complain(error: AutoftError) -> int:
    from autoft.backends.mpi.world import NoMpiError, launched_rank
    from autoft.reporting.formatting import printable

    if launched_rank() and not isinstance(error, NoMpiError):
        return 0  # rank 0 has the same error, and a launcher would kill it before it has told
    with contextlib.suppress(OSError):
        lines = map(printable, f"autoft: {error}".split("\n"))
        print("\n".join(lines), file=sys.stderr, flush=True)
    return error.status


def _command(words: list[str]) -> str:
    listing = "".join(f"\n  {name:9}{text}" for name, text in COMMANDS.items())
    parser = Parser(
        prog="autoft",
        usage="autoft COMMAND ...",
        description=f"Hyperparameter search for fine-tuning scripts.\n\ncommands:{listing}",
        epilog="`autoft COMMAND --help` lists a command's options.",
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"autoft {autoft.__version__}")
    parser.add_argument("COMMAND", help=argparse.SUPPRESS)
    name: str = parser.parse_args(words).COMMAND.lower()
    if name not in COMMANDS:
        hint = suggest(name, COMMANDS) or f"; the commands are {', '.join(COMMANDS)}"
        raise InputError(f"'{words[0]}' is not a command{hint}")
    return name
