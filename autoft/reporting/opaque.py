"""Text that is not plainly harmless, whatever its name: it may be a credential."""

import os
import re
from collections.abc import Iterator

URL = re.compile(r"""\b([A-Za-z][\w+.-]*://[^\s/?#"'<>]*)([/?#][^\s"'<>]*[^\s"'<>.,;:)\]}])""")
_RUN = re.compile(r"[\w+=-]{16,}", re.ASCII)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_NUMBER = re.compile(r"[-+]?[\d.]{1,20}([eE][-+]?\d+)?")
_UNSPEAKABLE = re.compile(r"(?i)[^aeiouy\d]{7}|[a-z]{25}|\d{16}|^(?=.*\d)(?=.*[a-f])[\da-f]{8,}$")
# A symbol among letters; a user and a password; mixed case and digits, unlike ResNet50; a phrase.
_PASSWORD = re.compile(
    r"(?=.*[A-Za-z])(?=.*[!#$%^&*?]).{8,}|[\w.@-]+:(?=.*[A-Za-z])[^/\\]{8,}"
    r"|(?!([A-Z][a-z]+){2,}[A-Z]?\d+$)(?=.*[a-z])(?=.*[A-Z])(?=.*\d)[^\W_]{8,}|[a-z-]{20,}"
)
# What the flags are called whose long values are the names of things.
_NAMES_A_THING = re.compile(
    r"(?i)model|data|tokenizer|config|task|metric|module|target|column|sched|optim|strategy|type"
    r"|template|prompt|name|dir|path|file|folder|ckpt|checkpoint|arch|backbone|loss|project"
)


def is_random(text: str) -> bool:
    """Whether a part of it reads like no word, name or number."""
    for part in re.findall(r"[A-Za-z\d]{8,}", text):
        words = _WORD.findall(part)
        if _UNSPEAKABLE.search(part) or (len(words) > 4 and len(part) < 3 * len(words)):
            return True
    return False


def in_value(name: str, value: str, cwd: str) -> Iterator[str]:
    """The parts of a value that the user gave which are not to be shown."""
    for _, rest in URL.findall(value):
        # An error may quote a URL without its host, or one value of its query.
        pieces = [rest, rest.partition("?")[0], *re.split(r"[/?&=#]", rest)]
        yield from (p for p in pieces if is_random(p) or (len(p) >= 12 and p.startswith("/")))
    if os.path.lexists(os.path.join(cwd, value).replace("\0", "")):
        return
    for word in re.findall(r"""[^\s,"'{}\[\]()]+""", URL.sub(" ", value)):
        if _NUMBER.fullmatch(word) and not (word.isdigit() and is_random(word)):
            continue
        is_password = _PASSWORD.fullmatch(word.rpartition("=")[2])
        if is_random(word) or (is_password and not _NAMES_A_THING.search(name)):
            yield word


def hidden(text: str, mask: str) -> str:
    """For text from anywhere, such as a script's last lines."""
    text = URL.sub(rf"\1/{mask}", text)
    return _RUN.sub(lambda run: mask if is_long_and_random(run[0]) else run[0], text)


def is_long_and_random(text: str) -> bool:
    """A shorter random part is the name of a temporary folder, or a commit."""
    text = re.sub(r"\b\d{1,17}e[-+]\d{1,3}\b", "", text)  # a small rate's digits look like hex
    parts = re.findall(r"[A-Za-z\d]{12,}", text)
    return any(is_random(part) and not part.isdigit() for part in parts)
