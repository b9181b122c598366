"""`{model}`, `{checkpoint}` and `{NAME}` in the words of `--eval` and `--test`."""

import re
from collections.abc import Iterable, Mapping

MODEL, CHECKPOINT = "model", "checkpoint"
_NAMED = re.compile(r"\{(\{[^\W\d][\w.@:+-]*\})\}|\{([^\W\d][\w.@:+-]*)\}")


def names_in(words: Iterable[str]) -> list[str]:
    return [found[2] for word in words for found in _NAMED.finditer(word) if found[2]]


def filled(words: Iterable[str], texts: Mapping[str, str]) -> list[str]:
    """A word stays one word, whatever is put into it. `{{text}}` stands for `{text}`."""
    return [_NAMED.sub(lambda found: found[1] or texts[found[2]], word) for word in words]
