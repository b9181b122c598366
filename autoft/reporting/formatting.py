"""Numbers and the user's own text, as every view writes them."""

import json
import re
import shlex
import subprocess
import sys
from collections.abc import Sequence

from autoft.core.record import Record
from autoft.core.space import Param, Params, Value
from autoft.core.trial import Slot
from autoft.reporting.masking import masker

_COLOUR = re.compile(r"\x1b\[[\d;]*[mK]")


def printable(text: str) -> str:
    """One line that is safe to print: tabs, line breaks and escape codes are written out."""
    if text.isprintable():
        return text
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def safe(record: Record, text: str) -> str:
    return printable(masker(record)(text))


def output_lines(record: Record, output: str) -> list[str]:
    text = masker(record)(_COLOUR.sub("", output))
    return [printable(line.expandtabs(4)) for line in text.splitlines() if line.strip()]


def exact(record: Record, value: Value) -> str:
    """A parameter's value in full precision."""
    if isinstance(value, int | float):
        return str(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return masker(record)(text)


def brief(record: Record, value: Value) -> str:
    """A parameter's value, rounded for display."""
    if not isinstance(value, float):
        return printable(exact(record, value))
    near_one = 0.9 < value < 1  # a momentum of 0.9995 is not 1
    return number(value, 5 if near_one else 3)


def settings(record: Record, params: Params) -> list[str]:
    return [f"{printable(name)}={brief(record, value)}" for name, value in params.items()]


def describe(record: Record, param: Param) -> str:
    """The values that a parameter can take."""
    if param.formula:
        text = f"= {printable(param.formula)}"
    elif param.values:
        text = ", ".join(brief(record, value) for value in param.values)
    else:
        text = f"{number(param.low, 6)} to {number(param.high, 6)}, "
        text = f"0, or {text}" if param.zero else text
        text += "log" if param.log else "linear"
        if param.step:
            text += ", whole numbers" if param.step == 1 else f", step {param.step:g}"
    conditions = [
        f"{printable(name)} is " + " or ".join(brief(record, value) for value in allowed)
        for name, allowed in param.when.items()
    ]
    return f"{text}; when {' and '.join(conditions)}" if conditions else text


def wrapped(pieces: Sequence[str], width: int) -> list[str]:
    lines: list[str] = []
    for piece in pieces:
        if lines and len(lines[-1]) + len(piece) < width:
            lines[-1] += " " + piece
        else:
            lines.append(piece)
    return lines


def shortened(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def number(value: float, digits: int = 5) -> str:
    if 10**digits <= abs(value) < 1e7:
        return f"{value:.0f}"
    return f"{value:.{digits}g}".replace("e-0", "e-").replace("e+0", "e+")


def duration(seconds: float) -> str:
    if seconds < 9.95:
        return f"{seconds:.1f}s"
    minutes, rest = divmod(round(seconds), 60)
    if minutes < 60:
        return f"{minutes}m {rest:02d}s" if minutes else f"{rest}s"
    return f"{minutes // 60}h {minutes % 60:02d}m"


def count(amount: float, noun: str) -> str:
    return f"{amount:g} {noun}" + ("" if amount == 1 else "s")


def command(words: Sequence[str]) -> str:
    """Quoted for this system's shell."""
    return " ".join(map(cmd_word if sys.platform == "win32" else _sh_word, words))


def _sh_word(word: str) -> str:
    """A word with a tab or an escape code needs the $'...' form."""
    if word.isprintable():
        return shlex.quote(word)
    return "$'" + printable(word.replace("\\", "\\\\").replace("'", "\\'")) + "'"


def cmd_word(word: str) -> str:
    """For the command prompt of Windows."""
    if " " not in word and re.search(r"[&|<>^(),;]", word):
        # list2cmdline puts quotes only around a word with a space.
        return printable('"' + subprocess.list2cmdline([f" {word}"])[2:])
    return printable(subprocess.list2cmdline([word]))


def metric(record: Record) -> str:
    return safe(record, record.metric or "score")


def direction(record: Record) -> str:
    return better(record.history.mode)


def better(mode: str) -> str:
    return "higher is better" if mode == "max" else "lower is better"


def slot_name(record: Record, slot: Slot, slot_id: int) -> str:
    """A slot's name, without its host's."""
    name = f"GPU {slot.gpu[:12]}" if slot.gpu else f"worker {slot_id}"
    if slot.extra:
        name += f" #{slot.extra + 1}"
    elif slot.gpu and record.options.slots_per_gpu > 1:
        name += f" #{record.slots[:slot_id].count(slot) + 1}"
    return f"rank {slot.rank} {name}" if record.session.ranks else name
