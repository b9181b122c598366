"""argparse: what the tuned options were parsed as, and whether the script ever uses them."""

from __future__ import annotations

import atexit
import os
import sys

from .. import channel
from ..patching import safely

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

_OTHER_PARSERS = ("absl.flags", "fire", "hydra", "docopt", "omegaconf")
_depth = 0  # a subcommand's parser is called by its parent
_unread: dict[tuple[int, str], tuple[Any, Any]] = {}  # (namespace's id, dest): namespace, value
_copied: set[tuple[int, str]] = set()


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
    namespace_class: Any = sys.modules["argparse"].Namespace
    parsed = {}
    for name, (dest, _) in options.items():
        if dest in vars(namespace):
            value = vars(namespace)[dest]
            is_default = bool(value == parser.get_default(dest))
            types = [action.type for action in parser._actions if action.dest == dest]
            is_plain = is_default or all(kind in (None, int, float, str) for kind in types)
            parsed[name] = [_plain(value) if is_plain else None, is_default]
            if namespace.__class__ == namespace_class:
                _unread[id(namespace), dest] = namespace, value
                namespace_class.__getattribute__ = _get_attribute
            else:
                channel.send("used", dest=dest)
    heads = {word.partition("=")[0] for word in left_over}
    unknown = [name for name, (_, flag) in options.items() if flag in heads]
    if parsed or unknown:
        channel.send("parsed", values=parsed, unknown=unknown)
    if unknown and _may_parse_otherwise(caller.f_code):
        channel.send("left_over_read")
    return _LeftOver(left_over) if unknown else left_over


def _may_parse_otherwise(code: Any) -> bool:
    """Whether the words that this caller leaves over may be meant for another reader."""
    if "-packages" in code.co_filename or any(name in sys.modules for name in _OTHER_PARSERS):
        return True
    with open(code.co_filename, "rb") as file:
        return b"argv" in file.read()


def _get_attribute(namespace: Any, name: str) -> Any:
    safely(_note_read, namespace, name, sys._getframe(1))
    return object.__getattribute__(namespace, name)


def _note_read(namespace: Any, name: str, caller: Any) -> None:
    if name == "__class__" or caller.f_globals.get("__name__") in ("argparse", __name__):
        return
    for key in [key for key in _unread if key[0] == id(namespace)]:
        dest, (_, value) = key[1], _unread[key]
        if name != dest and (not name.startswith("__") or key in _copied):
            continue
        now = object.__getattribute__(namespace, "__dict__").get(dest)
        if not (now is value or now == value):
            channel.send("overwritten", dest=dest, value=_plain(now))
        else:  # vars(), a copy and a pickle read all options at once
            channel.send("used" if name == dest else "copied", dest=dest)
        _copied.add(key)
        if name == dest:
            del _unread[key]
    if not _unread:
        del sys.modules["argparse"].Namespace.__getattribute__


def _report_unreached() -> None:
    """An option that this run never read may be read on a path that it did not take."""
    import re

    if not _unread:
        return
    home = os.path.dirname(os.__file__)
    modules = (getattr(module, "__dict__", {}) for module in list(sys.modules.values()))
    files = {str(module.get("__file__")) for module in modules}
    for file in (f for f in files if f.endswith(".py") and "-packages" not in f):
        if not file.startswith((home, os.path.dirname(os.path.dirname(__file__)))):
            with open(file, encoding="latin-1") as source:
                text = source.read()
            for dest in {dest for _, dest in _unread}:
                if re.search(rf"\.{re.escape(dest)}\b(?! *=[^=])", text):
                    channel.send("unreached", dest=dest)


def _patch(argparse: Any) -> None:
    atexit.register(safely, _report_unreached)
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
