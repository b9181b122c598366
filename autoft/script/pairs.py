"""Config overrides that a parser takes as words: `--cfg-options KEY=VALUE`, or `KEY VALUE` last."""

import re
from dataclasses import replace

from autoft.core.flag import Flag
from autoft.script.script import Script

KEY_VALUE = re.compile(r"[A-Za-z_+][\w.+/-]*=")
_NAMES = re.compile(r"(cfg_|config_)?(opts?|options|overrides?)|set|set_cfgs|hparams|dotlist")
_HELP = re.compile(r"(?i)key[-= /]value|\w=\w|overrid|modify config")
_SPLITS_AT_EQUALS = "from_dotlist|merge_with_dotlist|apply_overrides|compose"


def in_style(script: Script, style: str | None) -> tuple[Script, Flag | None]:
    """The script as --flag_style describes it, and the argument that collects such words."""
    channel = _find_channel(script)
    if style == "k=v" and script.parser == "argparse":
        script = replace(script, open=True)  # it takes them as positional words
        channel = None if channel is script.positional else channel
    if style == "k v":
        script = replace(script, positional=script.positional or Flag("", [""], "positional"))
        channel = channel or script.positional
    if channel and channel is script.positional:
        script = script.with_flags_first()  # argparse takes no such words after a flag
    return script, channel


def _find_channel(script: Script) -> Flag | None:
    collecting = [flag for flag in script.flags if flag.lists and flag.type in ("", "str")]
    collecting += filter(None, [script.positional])
    named = [flag for flag in collecting if _NAMES.fullmatch(flag.leaf)]
    described = [flag for flag in collecting if _HELP.search(flag.help)]
    in_use = [flag for flag in collecting if _is_given_pairs(flag, script)]
    return next((flag for flag in [*named, *in_use, *described] if not flag.choices), None)


def _is_given_pairs(flag: Flag, script: Script) -> bool:
    if flag is script.positional:
        return _has_bare_pair(script.args)
    return any(KEY_VALUE.match(str(value)) for _, value in flag.found_in(script.args))


def _has_bare_pair(words: list[str]) -> bool:
    """A KEY=VALUE word that is not the value of a flag."""
    pairs = zip(["", *words], words, strict=False)
    return any(KEY_VALUE.match(word) and not before.startswith("-") for before, word in pairs)


def pair_flag(name: str, channel: Flag, script: Script, style: str | None) -> Flag:
    is_positional = channel is script.positional
    spaced = style == "k v" or (style != "k=v" and _is_spaced(channel, script))
    return Flag(
        name,
        [name],
        "pairs",
        lists="repeat" if channel.lists == "repeat" else "",
        after=[] if is_positional else channel.spellings,
        spaced=spaced,
    )


def _is_spaced(channel: Flag, script: Script) -> bool:
    """Whether it takes `KEY VALUE`, as yacs does, rather than `KEY=VALUE`."""
    source = script.source
    if any(map(KEY_VALUE.match, script.args)) or channel.lists == "repeat":
        return False
    if source.calls(r"merge_from_list|cfg_from_list"):
        has_python_config = any(word.endswith(".py") for word in script.args)
        return not (has_python_config and source.calls(_SPLITS_AT_EQUALS))
    if source.calls(_SPLITS_AT_EQUALS) or "=" in source.strings or "=" in channel.help:
        return False
    return channel is script.positional or "KEY VALUE" in channel.help.upper()


def has_only_key_value_words(script: Script) -> bool:
    """Whether the user's own words show that an unknown parser wants no dashes."""
    if not script.open:
        return False
    if script.source.calls("from_cli"):  # OmegaConf's
        return True
    if not _has_bare_pair(script.args):
        return False
    if script.flags:
        return True  # what parse_known_args leaves over
    own = script.source.strings if script.program.is_own else set()
    return not any(text.startswith("--") for text in [*script.args, *own])
