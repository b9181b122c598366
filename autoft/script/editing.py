"""The user's files with a configuration's values written in. The originals are never changed."""

import ast
import difflib
import io
import os
import shlex
from contextlib import suppress

from autoft.core.flag import Edit, Flag
from autoft.core.recipe import Recipe
from autoft.core.space import Params, Value, is_number


def edited_files(recipe: Recipe, values: Params, tidy: bool = False) -> dict[str, bytes]:
    """`tidy` gives an added keyword a line of its own. A trial keeps the user's line numbers."""
    changes = [
        (Edit(**fields), flag, value)
        for flag, value in recipe.sent_by("code", values)
        for fields in flag.edits
    ]
    files = {edit.file: recipe.source(edit.file) for edit, _, _ in changes}
    if recipe.notebook:
        files[recipe.notebook_file] = recipe.source(recipe.notebook_file)
    # From the end, so that no edit moves the ones that are still to come.
    for edit, flag, value in sorted(changes, key=lambda c: (c[0].start, c[0].end), reverse=True):
        content = files[edit.file]
        above, old = content[: edit.start], content[edit.start : edit.end]
        new = (edit.before + _literal(flag, value, edit.form) + edit.after).encode()
        if edit.form != "shell" and _is_same_value(old, new):
            continue
        indent = above.rpartition(b"\n")[2]
        if tidy and not old and indent.isspace() and new.endswith(b", "):
            new = new.rstrip() + (b"\r\n" if b"\r\n" in content else b"\n") + indent
        files[edit.file] = above + new + content[edit.end :]
    return files


def _is_same_value(old: bytes, new: bytes) -> bool:
    with suppress(SyntaxError, ValueError):
        return ascii(ast.literal_eval(old.decode("ascii"))) == new.decode()
    return False


def as_patch(recipe: Recipe, edits: dict[str, bytes]) -> bytes:
    """For `patch -p1` or `git apply`, in `recipe.patch_root`."""
    lines: list[bytes] = []
    root = os.path.join(recipe.cwd, recipe.patch_root)
    for file, content in sorted(edits.items()):
        name = os.fsencode(os.path.relpath(os.path.join(recipe.cwd, file), root))
        name += b"\t" if b" " in name else b""  # which marks the name's end
        old, new = (io.BytesIO(text).readlines() for text in (recipe.source(file), content))
        lines += difflib.diff_bytes(difflib.unified_diff, old, new, b"a/" + name, b"b/" + name)
    unended = b"\n\\ No newline at end of file\n"
    return b"".join(line if line.endswith(b"\n") else line + unended for line in lines)


def _literal(flag: Flag, value: Value, form: str) -> str:
    if form == "shell":
        return shlex.quote("" if value is None else flag.text(value))
    if form == "tuple" and isinstance(value, list):
        value = tuple(value)
    if flag.type == "str" and is_number(value):
        value = str(value)
    return ascii(value)  # right in a file of any encoding
