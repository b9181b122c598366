"""Hides credentials in all output that users may share."""

import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache

from autoft.core.record import Record
from autoft.core.space import Params, Value
from autoft.reporting import opaque

MASK = "***"
LONG = 8  # a value this long is not also an ordinary word of a log line

# A name is judged by its last word, and a token or a key also by the words before it.
_SECRET = re.compile(
    r"(secret|passw(or)?d|passphrase|credentials?|authorization|(^|_)(auth|pat|pass|pwd?|pin|login)"
    r"|(api|access|auth|secret|private|license|account|wandb|openai|hf|hub)_?key(_id)?)$"
)
_OF_A_MODEL = re.compile(
    r"(^|_)(pad|padding|[bes]os|unk|cls|sep|mask|special|start|end|stop|class|image|placeholder"
    r"|initializer|max|min|num|n|per|first|last|next|new)_?token$"
)
_SETTING = re.compile(r"(?i)true|false|yes|no|on|off|none|null|\d{0,3}")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=-]{20,}")
_ASSIGNMENT = re.compile(r"""(?<![\w.-])([\w.-]+)["']?(?=[ ]?[=:][ ]?["']?([^\s"',;&)}]{8,}))""")
_BY_SHAPE = re.compile(
    r"\b(hf_|gh[pos]_|sk-)(?=[\w-]*[A-Z\d])[\w-]{30,}|(?<=Bearer )[\w.~+/=-]{8,}"
    r"|(?<=://)[^\s/@]*:[^\s/@]+(?=@)"
)


def _is_secret(name: str, value: str) -> bool:
    words = re.findall(r"[a-z\d]+", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower())
    name = "_".join(words)
    if _SETTING.fullmatch(value):
        return False
    if name == "key":  # short ones name a column
        return len(value) >= LONG
    if name.endswith("token"):
        return not _OF_A_MODEL.search(name) and not re.fullmatch(r"[\d.]{1,5}", value)
    return bool(_SECRET.search(name) or (name.endswith("key") and _RANDOM.fullmatch(value)))


def _given(argv: Sequence[str]) -> Iterator[tuple[str, str]]:
    """The names and values in `--name value`, `--name=value` and `name=value`."""
    flag = ""
    for word in argv:
        if assignment := re.fullmatch(r"(?s)([\w.+~@-]+)=(.*[^=].*)", word):
            yield assignment[1], assignment[2]
        if flag and not word.startswith("--"):
            yield flag, word
        elif not (assignment or word.startswith("-")):
            yield "", word
        flag = word if word.startswith("-") and "=" not in word else ""


class Masker:
    """Hides the secret ones among some named values, and whatever else looks like a credential."""

    def __init__(self, named: Iterable[tuple[str, str]], also: Iterable[str] = ()) -> None:
        # A script that fails to log in may well print what it found in its environment.
        inherited = [pair for pair in os.environ.items() if len(pair[1]) >= LONG]
        inherited = [pair for pair in inherited if pair[0] not in ("PWD", "OLDPWD")]
        secrets = {value for name, value in [*named, *inherited] if _is_secret(name, value)}
        self._patterns = [
            re.compile(re.escape(s) if len(s) >= LONG else rf"(?<!\w){re.escape(s)}(?!\w)")
            for s in sorted({*secrets, *also}, key=len, reverse=True)
        ]

    def __call__(self, text: str) -> str:
        for pattern in self._patterns:
            text = pattern.sub(MASK, text)
        for name, value in _ASSIGNMENT.findall(text):
            if _is_secret(name, value):
                text = text.replace(value, MASK)
        return _BY_SHAPE.sub(MASK, text)


def masker_of_command(words: list[str]) -> Callable[[str], str]:
    """Hides the credentials in a command's words, of which one may be a config file's text."""
    given = list(_given(words))
    nested = _ASSIGNMENT.findall("\n".join(words))
    unnamed = filter(opaque.is_long_and_random, _opaque_among(given, os.curdir))
    return Masker([*given, *nested], unnamed)


def _opaque_among(given: Iterable[tuple[str, str]], cwd: str) -> list[str]:
    return [part for name, value in given for part in opaque.in_value(name, value, cwd)]


def _secrets(record: Record) -> tuple[list[tuple[str, str]], list[str]]:
    """The named values that the user gave, and their parts that are not plainly harmless."""
    request, recipe = record.opened.request, record.recipe
    words = [*recipe.program, *map(str, request.get("args", []))]
    words += [word for command in recipe.commands.values() for word in command]
    fixed = [(name, str(value)) for name, value in request.get("fixed", {}).items()]
    tuned = [
        (param.name, value)
        for param in record.space.params
        for value in param.values
        # A choice among plain words is a result to show, whatever its name.
        if isinstance(value, str) and (len(param.values) == 1 or not _is_plain_choice(value))
    ]
    given = [*_given(words), *fixed, *tuned]
    nested = "\n".join([recipe.config_text, *(value for _, value in given)])
    return [*given, *_ASSIGNMENT.findall(nested)], _opaque_among(given, recipe.cwd)


def _is_plain_choice(value: str) -> bool:
    return not (opaque.is_long_and_random(value) or ("://" in value and "?" in value))


@lru_cache(maxsize=1)
def masker(record: Record) -> Callable[[str], str]:
    """For all that users may pass on. It shows the tuned values, and what is plainly harmless."""
    hide_given = Masker(*_secrets(record))
    choices = [v for param in record.space.params if len(param.values) > 1 for v in param.values]
    shown = {v for v in choices if isinstance(v, str) and _is_plain_choice(v) and "://" in v}
    own_paths = [
        path for path in (record.recipe.cwd, *record.recipe.program) if os.path.isabs(path)
    ]
    names = sorted({*shown, *filter(opaque.is_long_and_random, own_paths)}, key=len, reverse=True)
    known = re.compile(f"({'|'.join(map(re.escape, names)) or '(?!)'})")

    def hide(text: str) -> str:
        pieces = known.split(text)
        pieces[::2] = [hide_given(opaque.hidden(piece, MASK)) for piece in pieces[::2]]
        return _BY_SHAPE.sub(MASK, "".join(pieces))

    return hide


def masked_params(record: Record, params: Params) -> Params:
    def masked(value: Value) -> Value:
        if isinstance(value, list):
            return [masked(item) for item in value]
        return masker(record)(value) if isinstance(value, str) else value

    return {name: masked(value) for name, value in params.items()}
