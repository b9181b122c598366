"""Runs a script as far as its parser, prints the parser's options and exits.

    python probe.py PLAN ARGS...

This file runs in the script's own interpreter, so it uses the standard library only and keeps
to Python 3.8. Each option is printed as the fields of a `Flag`.
"""

from __future__ import annotations

import argparse
import io
import json
import os
import runpy
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any, NoReturn

    Fields = dict[str, Any]

PACKAGE = "_autoft_runtime"
MARK = "\x1eautoft-options "
HELP = "--help"  # ends the script at a parser that the hooks miss
TRAINING = ("fit", "train")


def send(**found: Any) -> None:
    text = json.dumps(found, default=lambda value: str(getattr(value, "value", value)))
    with io.FileIO(1, "w", closefd=False) as raw, io.BufferedWriter(raw) as out:
        out.write(f"\n{MARK}{text}\n".encode())


def finish(**found: Any) -> NoReturn:
    send(**found)
    os._exit(0)


def describe(name: str, spellings: list[str], parser: str, default: Any, **more: Any) -> Fields:
    default = list(default) if isinstance(default, tuple) else default
    default = None if isinstance(default, dict) or default is argparse.SUPPRESS else default
    known = type(default).__name__ if type(default) in (int, float, bool, str) else ""
    spellings = sorted(spellings, key=lambda spelling: not spelling.startswith("--"))
    fields = {"name": name, "spellings": spellings, "parser": parser, "default": default}
    return {**fields, "type": known, **more}


def leaves(tree: Any, prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in tree.items():
        yield f"{prefix}{key}", value
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")


def subcommand(commands: Any, args: list[str], add: list[str]) -> Any:
    """The one that the user names, else the one that trains, which goes into `add`."""
    name = next((word for word in (*args, *TRAINING) if word in commands), None)
    if name and name not in args:
        add.append(name)
    return commands.get(name)


def argparse_flags(parser: Any, args: list[str], add: list[str]) -> list[Fields]:
    found, inner = [], []
    for action in parser._actions:
        if isinstance(action, argparse._SubParsersAction):
            sub = subcommand(action.choices, args, add)
            inner = argparse_flags(sub, args, add) if sub else []
            for fields in inner:
                if fields["parser"] == "positional" and not fields["after"]:
                    fields["after"] = [name for name, one in action.choices.items() if one is sub]
        elif not action.option_strings and action.nargs in (argparse.REMAINDER, "*", "+"):
            found.append(argparse_positional(action))
        elif action.option_strings and HELP not in action.option_strings:
            found.append(argparse_flag(action, parser._actions))
    return inner + [{**fields, "early": bool(inner)} for fields in found]


def argparse_positional(action: Any) -> Fields:
    """One that collects words. `after` is to name the subcommand that it belongs to."""
    lists = "remainder" if action.nargs == argparse.REMAINDER else "words"
    help_text = f"{action.help or ''} {action.metavar or ''}"
    spellings = [action.dest]
    return describe(
        action.dest, spellings, "positional", None, lists=lists, help=help_text, after=[]
    )


def argparse_flag(action: Any, actions: list[Any]) -> Fields:
    spellings = list(action.option_strings)
    fields = describe(action.dest, spellings, "argparse", action.default)
    declared = action.type.__name__ if action.type in (int, float, bool, str) else ""
    fields.update(type=declared, help=str(action.help or ""), required=action.required)
    if isinstance(action.choices, (list, tuple, set, dict)):
        fields["choices"] = list(action.choices)
    if action.nargs == 0:
        own, default = fields["spellings"][:1], action.default
        if type(action).__name__ == "BooleanOptionalAction":
            off = [f"--no-{own[0][2:]}"]
        elif isinstance(action.const, bool):
            # True means "given", even for a switch that stores false.
            others = [other for other in actions if other.dest == action.dest]
            off = [o.option_strings[0] for o in others if o.const is (not action.const)][:1]
            default = others[0].default == action.const
        else:
            off, default = [], False
        fields.update(switch=True, on=own, off=off or (None if default else []), default=default)
        fields["type"] = "inverse" if action.const is False else "bool"
    elif isinstance(action.nargs, int) or action.nargs in ("+", "*", argparse.REMAINDER):
        fields["lists"] = "words"
    elif isinstance(action, argparse._AppendAction):
        fields["lists"] = "repeat"
    return fields


def hook_argparse(method: str, plan: Fields) -> None:
    original = getattr(argparse.ArgumentParser, method)

    def parse(parser: Any, args: Any = None, namespace: Any = None) -> Any:
        words = list(sys.argv[1:] if args is None else args)
        if HELP not in words:  # this parser is not reading the command line
            return original(parser, args, namespace)
        words.remove(HELP)
        if "--hydra-help" in parser._option_string_actions:
            return original(parser, words, namespace)
        add: list[str] = []
        send(flags=argparse_flags(parser, words, add), add=add, open=method == "parse_known_args")
        plan["parses"] -= 1
        is_last = any(cls.__name__ in plan["last_parsers"] for cls in type(parser).__mro__)
        if is_last or method != "parse_known_args" or plan["parses"] < 1:
            finish(**({"open": False} if is_last and not plan["remainder"] else {}))
        for action in parser._actions:
            action.required = False
        known, rest = original(parser, words, namespace)
        return known, [*rest, HELP]

    setattr(argparse.ArgumentParser, method, parse)


def on_jsonargparse(parser: Any, args: Any = None, *more: Any, **named: Any) -> Any:
    if args is not None and HELP not in args:  # such as a subcommand's own parser
        return ORIGINALS["parse_args"](parser, args, *more, **named)
    args = [word for word in sys.argv[1:] if word != HELP]
    add: list[str] = []
    commands: Any = getattr(parser, "_subcommands_action", None)
    chosen = commands and subcommand(commands.choices, args, add)
    try:
        config = parser.parse_args(add + args, _skip_validation=True)
        config = config[config[commands.dest]] if chosen else config
        # A flag reaches only a plain dict's own keys. A deeper one is taken, and has no effect.
        dicts = tuple(f"{key}." for key, value in config.items() if isinstance(value, dict))
        values = {
            key: value
            for key, value in leaves(config.as_dict())
            if not key.rpartition(".")[0].startswith(dicts)
        }
    except (Exception, SystemExit):  # the trial's own error will say why
        values = {}
    found = {
        key: describe(key, [f"--{key}"], "jsonargparse", value)
        for key, value in values.items()
        if not isinstance(value, dict) and "__" not in key
    }
    for action in (chosen or parser)._actions:
        if not action.option_strings:
            found.pop(action.dest, None)  # a positional has a key, but no flag
        elif not action.dest.endswith("help"):
            fields = argparse_flag(action, [action])
            fields.update(found.get(action.dest, {}), parser="jsonargparse", type="")
            fields["spellings"] = [word for word in action.option_strings if word[-1] != "+"]
            found[action.dest] = fields
    finish(flags=list(found.values()), add=add, add_first=True, open=False)


def on_hydra(app: Any, config_name: str, task_function: Any, overrides: Any, **_: Any) -> NoReturn:
    try:
        mode = sys.modules["hydra.types"].RunMode.RUN
        config = app.compose_config(config_name=config_name, overrides=overrides, run_mode=mode)
    except Exception as error:
        finish(error=f"Hydra refuses the arguments: {str(error).strip().splitlines()[0]}")
    tree = sys.modules["omegaconf"].OmegaConf.to_container(config)
    own = tree.pop("hydra")
    groups = {
        key: choice for key, choice in own["runtime"]["choices"].items() if key[:5] != "hydra"
    }
    chdir = own["job"].get("chdir", True)  # it always did before 1.2
    if chdir is None:
        chdir = not sys.modules["hydra.version"].base_at_least("1.2")
    values = {**dict(leaves(tree)), **groups, "hydra.run.dir": None, "hydra.job.chdir": chdir}
    flags = [describe(key, [key], "hydra", value, type="") for key, value in values.items()]
    for fields in (fields for fields in flags if fields["name"] in groups):
        fields["choices"] = app.config_loader.get_group_options(fields["name"].partition("@")[0])
    finish(flags=flags, open=False)


def on_multirun(*_: Any, **__: Any) -> NoReturn:
    finish(error="a trial must be one training, not Hydra's multirun")


def click_flags(command: Any, args: list[str], add: list[str]) -> list[Fields]:
    sub = subcommand(getattr(command, "commands", {}), args, add)
    found = click_flags(sub, args, add) if sub else []
    for option in command.params:
        if option.param_type_name != "option":
            continue
        plain = isinstance(option.default, (int, float, str, list, tuple, os.PathLike))
        fields = describe(option.name, option.opts, "click", option.default if plain else None)
        fields.update(help=option.help or "", required=option.required, early=bool(sub))
        if option.is_flag:
            own, off = fields["spellings"][:1], option.secondary_opts[:1]
            if fields["default"] is True and not off:
                own, off = [], own
            fields.update(switch=True, on=own, off=off)
            fields["spellings"] += option.secondary_opts
        elif option.multiple or option.nargs > 1:
            fields["lists"] = "repeat" if option.multiple else "words"
        declared = getattr(option, "type_descriptor", None) or option.type  # typer's, or click's
        fields["choices"] = list(getattr(declared, "choices", None) or [])
        if getattr(declared, "name", "") != "integer":
            fields["type"] = fields["type"].replace("int", "")
        found.append(fields)
    return found


def on_click(command: Any, *_: Any, **__: Any) -> NoReturn:
    add: list[str] = []
    flags = click_flags(command, sys.argv[1:], add)
    finish(flags=flags, add=add, open=bool(command.context_settings.get("ignore_unknown_options")))


def on_absl(values: Any, argv: Any, *more: Any, **named: Any) -> Any:
    if HELP not in argv:
        return ORIGINALS["__call__"](values, argv, *more, **named)
    flags, has_config = [], False
    for module, defined in values.flags_by_module_dict().items():
        for flag in [] if module.startswith("absl.") else defined:
            kind = type(flag).__name__
            has_config = has_config or "ConfigFlag" in kind  # ml_collections takes --config.lr
            fields = describe(flag.name, [f"--{flag.name}"], "absl", flag.default, help=flag.help)
            fields["choices"] = list(getattr(flag.parser, "enum_values", None) or [])
            fields["type"] = {"IntegerParser": "int"}.get(type(flag.parser).__name__, "")
            if flag.boolean:
                fields.update(switch=True, on=[f"--{flag.name}"], off=[f"--no{flag.name}"])
                fields["spellings"] += fields["off"]
            fields["lists"] = "repeat" if kind.startswith("Multi") else "commas"
            flags.append(fields)
    finish(flags=flags, open=has_config)


def on_training(*_: Any, **__: Any) -> NoReturn:
    finish(missed="it starts to train before it reads its command line")


HOOKS: list[tuple[str, str, str, Callable[..., Any]]] = [
    ("jsonargparse", "ArgumentParser", "parse_args", on_jsonargparse),
    ("hydra._internal.hydra", "Hydra", "run", on_hydra),
    ("hydra._internal.hydra", "Hydra", "multirun", on_multirun),
    ("click.core", "Command", "main", on_click),
    ("typer.core", "TyperCommand", "main", on_click),
    ("typer.core", "TyperGroup", "main", on_click),
    ("absl.flags._flagvalues", "FlagValues", "__call__", on_absl),
    # A script that gets this far is training.
    ("torch", "", "save", on_training),
    ("torch.autograd", "", "backward", on_training),
    ("safetensors.torch", "", "save_file", on_training),
]
ORIGINALS: dict[str, Any] = {}


def hook_imports(folder: str) -> None:
    """Puts each hook in place as soon as the script has imported its module."""
    # This file runs as a script, so it loads its neighbours as sitecustomize.py does.
    package = sys.modules.setdefault(PACKAGE, type(sys)(PACKAGE))
    package.__path__ = [folder]
    patching = __import__(f"{PACKAGE}.patching", fromlist=["after_import"])

    for module, owner, name, replacement in HOOKS:
        patching.after_import(module, replacing(owner, name, replacement))


def replacing(owner: str, name: str, replacement: Any) -> Callable[[Any], None]:
    def patch(module: Any) -> None:
        target = getattr(module, owner) if owner else module
        ORIGINALS[name] = getattr(target, name)
        setattr(target, name, replacement)

    return patch


def main() -> None:
    plan = json.loads(sys.argv[1])
    sys.argv = [plan["file"], *sys.argv[2:], HELP]
    own = os.path.dirname(os.path.realpath(__file__))
    first = os.getcwd() if plan["module"] else os.path.dirname(os.path.realpath(plan["file"]))
    sys.path[:] = [first, *(path for path in sys.path if path != own)]
    for method in ("parse_args", "parse_known_args", "parse_intermixed_args"):
        hook_argparse(method, plan)
    HOOKS.extend((module, owner, name, on_training) for module, owner, name in plan["training"])
    hook_imports(own)
    if plan["module"]:
        runpy.run_module(plan["module"], run_name="__main__", alter_sys=True)
        return
    # Not runpy.run_path, whose own imports take as long as a light script does.
    script = sys.modules["__main__"] = type(sys)("__main__")
    script.__file__ = plan["file"]
    with open(plan["file"], "rb") as file:
        exec(compile(file.read(), plan["file"], "exec", dont_inherit=True), vars(script))


if __name__ == "__main__":
    main()
