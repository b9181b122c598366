"""Each command's arguments, and the call that they make.

A command is one function here. It imports its code only once the arguments are good, and returns
what --json prints.
"""

import argparse
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NoReturn

from autoft.core.errors import InputError, suggest
from autoft.core.options import (
    CHANGEABLE,
    MACHINE,
    OPTIONS,
    SCORING,
    convert_options,
    option_name,
    whole,
)

if TYPE_CHECKING:
    from autoft.planning.plan import Request


Answer = Callable[[], dict[str, Any]]  # it is worked out only for --json
_REPEATABLE = ("saves", "shared", "starts_from", "constraint", "repeat", "metric", "mode")


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see `{self.prog} --help`")


@dataclass(frozen=True)
class Given:
    own: argparse.Namespace  # the operand, and the flags that are not options of a search
    options: dict[str, Any]  # options of a search, converted
    extra: list[str]  # words besides the operand, before any `--`
    script_args: list[str]  # the words after `--`


class CommandParser(Parser):
    def __init__(self, command: str, description: str) -> None:
        super().__init__(
            f"autoft {command}", description=description, allow_abbrev=False, add_help=False
        )
        self._flags: list[str] = []
        self._options: list[str] = []
        self.takes_script = False
        self.add_flag("help", action="help", help="show this and exit")
        self.add_flag("json", action="store_true", help="one JSON object on stdout")

    def add_flag(self, name: str, **how: Any) -> None:
        self._flags.append(f"--{name}")
        self.add_argument(f"--{name}", **how)

    def add_script(self, usage: str) -> None:
        self.takes_script = True
        self.usage = f"%(prog)s SCRIPT {usage}"
        self.add_argument("SCRIPT", help="a .py file, a notebook, or a command in quotes")
        self.add_flag(
            "param_file", default="params.yaml", metavar="FILE", help="default: params.yaml"
        )

    def add_folder(self, usage: str = "[options]") -> None:
        self.usage = f"%(prog)s DIR {usage}"
        self.add_argument("DIR", help="a search's output folder")

    def add_options(self, names: Iterable[str]) -> None:
        for name in names:
            self._options.append(name)
            about = OPTIONS[name].metadata
            how: dict[str, Any] = {"metavar": about["metavar"]}
            if not about["metavar"]:
                how = {"action": "store_const", "const": True}
            elif name == "warm_start":
                how |= {"action": "extend", "nargs": "+"}
            elif name in _REPEATABLE:
                how |= {"action": "append"}
            self.add_flag(name, help=about["help"], **how)

    def read(self, words: list[str], allow_extra: bool = False) -> Given:
        split = words.index("--") if "--" in words else len(words)
        own, extra = self.parse_known_args(self._normalised(words[:split]))
        script_args = words[split + 1 :]
        self._refuse_unknown_flags(extra)
        if extra and not allow_extra:
            self.error(f"unexpected '{extra[0]}'")
        if script_args and not self.takes_script:
            self.error(f"unexpected '{script_args[0]}'")
        options = {name: getattr(own, name) for name in self._options}
        return Given(own, convert_options(options, "--{}".format), extra, script_args)

    def _normalised(self, words: list[str]) -> list[str]:
        """Options in their one spelling. A value that is itself a flag is joined to its option."""
        result: list[str] = []
        for word in words:
            name, equals, value = word.partition("=")
            flag = f"--{option_name(name[2:])}"
            previous = result[-1] if result else ""
            if previous in self._flags and "flag" in previous:
                result[-1] += f"={word}"
            elif word == "-h":  # not declared, or argparse would take a value such as -high for it
                result.append("--help")
            elif word.startswith("--") and flag in self._flags:
                result.append(flag + equals + value)
            else:
                result.append(word)
        return result

    def _refuse_unknown_flags(self, extra: list[str]) -> None:
        keys, values = extra[::2], extra[1::2]  # a value may be a negative number
        unknown = [key for key in keys if key.startswith("-")]
        unknown += [value for value in values if value.startswith("--")]
        if not unknown:
            return
        name = unknown[0].partition("=")[0]
        hint = suggest(f"--{option_name(name.lstrip('-'))}", self._flags)
        if not hint and self.takes_script:
            hint = "; the script's own options go after --"
        raise InputError(f"{name} is not an option of `{self.prog}`{hint}")


def _run(parser: CommandParser, words: list[str]) -> Answer:
    request = _read_request(parser, words)
    from autoft.api.run import run_search

    return _status_of(str(run_search(request).output_dir))


def _check(parser: CommandParser, words: list[str]) -> Answer:
    request = _read_request(parser, words)
    from autoft.cli.check import check

    checked = check(request)
    return lambda: checked


def _resume(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder()
    parser.add_flag("param_file", metavar="FILE", help="go on with this changed search space")
    parser.add_options((*CHANGEABLE, *SCORING))
    given = parser.read(words)
    from autoft.api.run import run_search
    from autoft.planning.plan import ResumeRequest

    run_search(ResumeRequest(given.own.DIR, given.options, given.own.param_file))
    return _status_of(given.own.DIR)


def _init(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_script("[options] [-- ARGS ...]")
    parser.add_options(["python", "config_file"])
    given = parser.read(words)
    from autoft.cli.init import init

    own = given.own
    drafted = init(own.SCRIPT, given.script_args, param_file=own.param_file, **given.options)
    return lambda: drafted


def _status(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder()
    parser.add_flag("wait", action="store_true", help="return when the search has ended")
    given = parser.read(words)
    from autoft.cli.status import status

    state = status(given.own.DIR, given.own.wait, given.own.json)
    return lambda: state


def _explain(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("TRIAL")
    parser.add_argument("TRIAL", type=int, help="a trial's number")
    given = parser.read(words)
    from autoft.cli.explain import explain

    entries = explain(given.own.DIR, given.own.TRIAL)
    return lambda: {"decisions": [{"about": about, "text": text} for about, text in entries]}


def _report(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder()
    given = parser.read(words)
    from autoft.cli.report import report

    page = report(given.own.DIR)
    return lambda: {"report": page}


def _confirm(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder()
    parser.add_flag(
        "seeds", type=_count(2), default=5, metavar="N", help="how many seeds (default: 5)"
    )
    parser.add_flag("top", type=_count(1), default=1, metavar="K", help="rerun the K leaders too")
    parser.add_options(["seed_flag", *MACHINE, "shared", "new_code"])
    given = parser.read(words)
    from autoft.cli.confirm import confirm

    confirm(given.own.DIR, given.own.seeds, given.own.top, given.options)
    return _status_of(given.own.DIR)


def _add(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("NAME=VALUE ...")
    parser.add_argument("VALUES", nargs="+", help="names left out take the best trial's values")
    own = parser.read(words).own
    from autoft.cli.steer import add

    add(own.DIR, own.VALUES)
    return _status_of(own.DIR)


def _pick(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("TRIAL | 'NAME<=X' ...")
    parser.add_argument(
        "CHOICE", nargs="+", help="a trial's number, or limits for the best to meet"
    )
    own = parser.read(words).own
    from autoft.cli.pick import pick

    pick(own.DIR, own.CHOICE)
    return _status_of(own.DIR)


def _retrain(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("[--trial N] [options] [NAME=VALUE ...] [-- ARGS ...]")
    parser.add_flag("trial", type=int, metavar="N", help="whose values (default: the winner's)")
    parser.add_options(["gpu", "gpus_per_trial", "python", "timeout", "shared"])
    parser.takes_script = True
    given = parser.read(words, allow_extra=True)
    from autoft.cli.retrain import retrain

    done = retrain(given.own.DIR, given.own.trial, given.extra, given.script_args, given.options)
    return lambda: vars(done)


def _cancel(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("TRIAL")
    parser.add_argument("TRIAL", type=int, help="a running trial's number")
    own = parser.read(words).own
    from autoft.cli.steer import cancel

    cancel(own.DIR, own.TRIAL)
    return _status_of(own.DIR)


def _stop(parser: CommandParser, words: list[str]) -> Answer:
    parser.add_folder("")
    own = parser.read(words).own
    from autoft.cli.steer import stop

    stop(own.DIR)
    return _status_of(own.DIR)


COMMANDS: dict[str, tuple[Callable[[CommandParser, list[str]], Answer], str]] = {
    "run": (_run, "search for a script's best hyperparameters"),
    "resume": (_resume, "go on after a stop, or give a finished search more"),
    "init": (_init, "draft params.yaml from the script's own values"),
    "check": (_check, "run the first trial only, and show where its scores are read"),
    "status": (_status, "look at a running or ended search"),
    "explain": (_explain, "show what was decided about a trial, and on what evidence"),
    "report": (_report, "write a search's report.html"),
    "add": (_add, "train a configuration of your own next"),
    "cancel": (_cancel, "end a running trial"),
    "stop": (_stop, "start nothing new, let the running trials end, and close"),
    "pick": (_pick, "make another trial the winner"),
    "retrain": (_retrain, "train the winner's values once more, as on all the data"),
    "confirm": (_confirm, "rerun the winner and the starting point on fresh seeds"),
}


def _status_of(folder: str) -> Answer:
    def answer() -> dict[str, Any]:
        from autoft.cli.status import status_object

        return status_object(folder)

    return answer


def _read_request(parser: CommandParser, words: list[str]) -> "Request":
    parser.add_script("[options] [KEY VALUE ...] [-- ARGS ...]")
    parser.add_options(OPTIONS)
    parser.epilog = (
        "Each KEY VALUE pair reaches the script as --KEY=VALUE, and ARGS reach it untouched. "
        "Every option may also stand at the top of the parameter file."
    )
    given = parser.read(words, allow_extra=True)
    fixed = _pairs(given.extra)
    from autoft.planning.plan import Request

    return Request(given.own.SCRIPT, given.script_args, fixed, given.own.param_file, given.options)


def _pairs(words: list[str]) -> dict[str, str]:
    keys, values = words[::2], words[1::2]
    for key in keys:
        if "=" in key:
            name = key.partition("=")[0]
            raise InputError(f"write '{name}=...' as KEY VALUE, or put it after --")
        if keys.count(key) > 1:
            raise InputError(f"the fixed value of {key} is given twice")
    if len(keys) > len(values):
        raise InputError(f"KEY VALUE words come in pairs, but '{words[-1]}' has no value")
    return dict(zip(keys, values, strict=True))


def _count(least: int) -> Callable[[str], int]:
    def convert(word: str) -> int:
        try:
            return whole(least, 1000)(word)
        except InputError as error:
            raise argparse.ArgumentTypeError(str(error)) from None

    return convert
