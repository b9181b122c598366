"""Each command's arguments, and the call that they make."""

import argparse
import signal
from dataclasses import dataclass
from typing import Any

from autoft.core.errors import InputError, suggest
from autoft.core.options import CHANGEABLE, MACHINE, OPTIONS, convert_options, option_name, whole

_TAKES = {
    "run": tuple(OPTIONS),
    "check": tuple(OPTIONS),
    "resume": CHANGEABLE,
    "confirm": ("seed_flag", *MACHINE),
    "init": ("python", "config_file"),
}
_PAIRS = (
    "Each KEY VALUE pair reaches the script as --KEY=VALUE, and ARGS reach it untouched. "
    "Every option may also stand at the top of the parameter file."
)


@dataclass(frozen=True)
class _Given:
    own: argparse.Namespace  # the operand, and what is not a search's option
    options: dict[str, Any]
    fixed: dict[str, str]
    args: list[str]


def dispatch(command: str, parser: argparse.ArgumentParser, words: list[str]) -> int:
    given = _parse(command, parser, words)
    own = given.own
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that a start is undone too
    if command in ("run", "check"):
        from autoft.planning.plan import Request

        request = Request(own.SCRIPT, given.args, given.fixed, own.param_file, given.options)
    match command:
        case "run":
            from autoft.api.run import run_search

            run_search(request)
        case "check":
            from autoft.cli.check import check

            check(request)
        case "resume":
            from autoft.api.run import run_search
            from autoft.planning.plan import ResumeRequest

            run_search(ResumeRequest(own.DIR, given.options))
        case "confirm":
            from autoft.cli.confirm import confirm

            confirm(own.DIR, own.seeds, given.options)
        case "init":
            from autoft.cli.init import init

            return init(own.SCRIPT, given.args, param_file=own.param_file, **given.options)
        case "status":
            from autoft.cli.status import status

            return status(own.DIR, own.json)
        case "report":
            from autoft.cli.report import report

            return report(own.DIR)
    return 0


def _parse(command: str, parser: argparse.ArgumentParser, words: list[str]) -> _Given:
    flags = _declare(command, parser)
    split = words.index("--") if "--" in words else len(words)
    own, rest = parser.parse_known_args(_normalised(words[:split], flags))
    args = words[split + 1 :]
    for word in rest[::2] + [word for word in rest[1::2] if word.startswith("--")]:
        if word.startswith("-"):
            name = word.partition("=")[0]
            hint = suggest(f"--{option_name(name.lstrip('-'))}", flags)
            own_options = "; the script's own options go after --" * ("SCRIPT" in own)
            raise InputError(f"{name} is not an option of `{parser.prog}`{hint or own_options}")
    if (rest and command not in ("run", "check")) or (args and "SCRIPT" not in own):
        parser.error(f"unexpected '{(rest or args)[0]}'")
    options = {name: getattr(own, name) for name in _TAKES.get(command, ())}
    return _Given(own, convert_options(options, "--{}".format), _pairs(rest), args)


def _declare(command: str, parser: argparse.ArgumentParser) -> list[str]:
    """Returns the command's flags."""
    flags = ["--help"]
    parser.add_argument("--help", action="help", help="show this and exit")

    def add(name: str, **how: Any) -> None:
        flags.append(f"--{name}")
        parser.add_argument(f"--{name}", **how)

    if command in ("run", "check", "init"):
        pairs = command != "init"
        parser.usage = f"%(prog)s SCRIPT [options] {'[KEY VALUE ...] ' * pairs}[-- ARGS ...]"
        parser.epilog = _PAIRS if pairs else None
        parser.add_argument("SCRIPT", help="a .py file, or a command in quotes")
        add("param_file", default="params.yaml", metavar="FILE", help="default: params.yaml")
    else:
        parser.usage = "%(prog)s DIR [options]"
        parser.add_argument("DIR", help="a search's output folder")
    if command == "status":
        add("json", action="store_true", help="print it as JSON")
    if command == "confirm":
        add("seeds", type=_seeds, default=5, metavar="N", help="how many seeds (default: 5)")
    for name in _TAKES.get(command, ()):
        about = OPTIONS[name].metadata
        how: dict[str, Any] = {"metavar": about["metavar"]}
        if not about["metavar"]:
            how = {"action": "store_const", "const": True}
        elif name in ("warm_start", "saves"):
            how |= {"action": "extend", "nargs": "+" if name == "warm_start" else 1}
        add(name, help=about["help"], **how)
    return flags


def _seeds(word: str) -> int:
    try:
        return whole(2, 1000)(word)
    except InputError as error:
        raise argparse.ArgumentTypeError(str(error)) from None


def _normalised(words: list[str], flags: list[str]) -> list[str]:
    """Options in their one spelling. A value that is itself a flag is joined to its option."""
    result: list[str] = []
    for word in words:
        name, equals, value = word.partition("=")
        flag = f"--{option_name(name[2:])}"
        previous = result[-1] if result else ""
        if previous in flags and "flag" in previous:
            result[-1] += f"={word}"
        elif word == "-h":  # not declared, or argparse would take a value such as -high for it
            result.append("--help")
        else:
            result.append(flag + equals + value if word[:2] == "--" and flag in flags else word)
    return result


def _pairs(words: list[str]) -> dict[str, str]:
    for key in words[::2]:
        if "=" in key:
            raise InputError(
                f"write '{key.partition('=')[0]}=...' as KEY VALUE, or put it after --"
            )
        if words[::2].count(key) > 1:
            raise InputError(f"the fixed value of {key} is given twice")
    if len(words) % 2:
        raise InputError(f"KEY VALUE words come in pairs, but '{words[-1]}' has no value")
    return dict(zip(words[::2], words[1::2], strict=True))
