"""The command line. It imports a command's code only to run it, so that --help is quick."""

import argparse
import atexit
import contextlib
import gc
import signal
import sys
from collections.abc import Sequence
from itertools import takewhile

import autoft
from autoft.cli.arguments import COMMANDS, Answer, CommandParser, Parser
from autoft.core.errors import AutoftError, InputError, explain, suggest


def main(argv: Sequence[str] | None = None) -> int:
    atexit.register(gc.freeze)  # or the exit would first sort through all of numpy and scipy
    words = list(sys.argv[1:] if argv is None else argv)
    own = {word.lower() for word in takewhile("--".__ne__, words)}
    as_json = "--json" in own and not own & {"-h", "--help"}
    try:
        name = _command(words[:1])
        command, description = COMMANDS[name]
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a start is undone too
        with contextlib.redirect_stdout(sys.stderr if as_json else sys.stdout):
            answer = command(CommandParser(name, description), words[1:])
        if as_json:
            _print_json(answer)
        return 0
    except KeyboardInterrupt:
        status, message = 130, "interrupted"
    except (AutoftError, OSError) as error:
        known = explain(error)
        status, message = _print_error(known), str(known)
    if as_json:
        _print_json(lambda: {"error": {"message": message}})
    return status


def _print_json(answer: Answer) -> None:
    import json

    from autoft.backends.world import launched_rank
    from autoft.reporting.terminal.screen import Screen

    if not launched_rank():
        Screen(sys.stdout, plain=True).print([[json.dumps(answer(), indent=2)]])


def _print_error(error: AutoftError) -> int:
    from autoft.backends.world import NoMpiError, launched_rank
    from autoft.reporting.formatting import printable

    if launched_rank() and not isinstance(error, NoMpiError):
        return 0  # rank 0 has the same error, and a launcher would kill it before it prints it
    with contextlib.suppress(OSError):
        lines = map(printable, f"autoft: {error}".split("\n"))
        print("\n".join(lines), file=sys.stderr, flush=True)
    return error.status


def _command(words: list[str]) -> str:
    listing = "".join(f"\n  {name:9}{text}" for name, (_, text) in COMMANDS.items())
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
