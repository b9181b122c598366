"""argparse: what the tuned options were parsed as."""

from __future__ import annotations

import sys

from .. import channel, origin
from ..patching import safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OTHER_PARSERS = ("absl.flags", "fire", "hydra", "docopt", "omegaconf")
_depth = 0  # a subcommand's parser is called by its parent


class _LeftOver(list):  # type: ignore[type-arg]
    """The words that a parser did not know. It reports when the script looks at them."""

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)


def _reporting(name: str) -> Any:
    def method(words: Any, *args: Any) -> Any:
        channel.send("left_over_read")
        if name == "__radd__":
            return args[0] + list.copy(words)
        return getattr(list, name)(words, *args)

    return method


for _name in "__iter__ __getitem__ __contains__ __add__ __radd__ pop index copy".split():  # noqa: SIM905
    setattr(_LeftOver, _name, _reporting(_name))


def _plain(value: Any) -> Any:
    return value if value is None or type(value) in (bool, str) else channel.number(value)


def _report_parse(parser: Any, namespace: Any, left_over: list[str], caller: Any) -> list[str]:
    options = channel.setting("options") or {}
    parsed = {}
    for name, (dest, _) in options.items():
        if dest in vars(namespace):
            value = vars(namespace)[dest]
            is_default = bool(value == parser.get_default(dest))
            types = [action.type for action in parser._actions if action.dest == dest]
            is_plain = is_default or all(kind in (None, int, float, str) for kind in types)
            parsed[name] = [_plain(value) if is_plain else None, is_default]
    heads = {word.partition("=")[0] for word in left_over}
    unknown = [name for name, (_, flag) in options.items() if flag in heads]
    if parsed or unknown:
        channel.send("parsed", values=parsed, unknown=unknown)
    if unknown and _may_parse_otherwise(caller.f_code):
        channel.send("left_over_read")
    return _LeftOver(left_over) if unknown else left_over


def _may_parse_otherwise(code: Any) -> bool:
    """Whether the words that this caller leaves over may be meant for another reader."""
    if origin.is_installed(code.co_filename) or not sys.modules.keys().isdisjoint(_OTHER_PARSERS):
        return True
    with open(code.co_filename, "rb") as file:
        return b"argv" in file.read()


def _patch(argparse: Any) -> None:
    original = argparse.ArgumentParser.parse_known_args

    def parse_known_args(parser: Any, args: Any = None, namespace: Any = None) -> Any:
        global _depth
        _depth += 1
        try:
            namespace, left_over = original(parser, args, namespace)
        finally:
            _depth -= 1
        if _depth == 0:
            caller = sys._getframe(1)
            if caller.f_code.co_name == "parse_args":
                # autoft offers its folder flag to a script whose options it could not see.
                offered = channel.setting("offered") or []
                others = [word for word in left_over if word.partition("=")[0] not in offered]
                if others != left_over:
                    channel.send("declined")
                left_over = others
            left_over = safely(_report_parse, parser, namespace, left_over, caller) or left_over
        return namespace, left_over

    argparse.ArgumentParser.parse_known_args = parse_known_args


PATCHES = {"argparse": _patch}
