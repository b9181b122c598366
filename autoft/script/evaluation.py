"""`--eval` and `--test`: checking such a command, and giving it a trial's model."""

import json
import os
import re
import shutil
from collections.abc import Collection
from pathlib import Path

from autoft.core import placeholders
from autoft.core.errors import InputError, suggest
from autoft.core.job import Job
from autoft.core.options import Options
from autoft.core.placeholders import CHECKPOINT, MODEL
from autoft.core.recipe import Recipe
from autoft.isolation.workdir import WorkDir
from autoft.script.reading import read_script
from autoft.script.saved import WRITTEN
from autoft.script.script import Script
from autoft.storage import checkpoints
from autoft.storage.kinds import is_weights

_SHELL_WORDS = re.compile(r"&&?|\|\|?|;|\d?>>?(&\d)?|<")


def read_commands(options: Options, names: Collection[str]) -> dict[str, list[str]]:
    """The words of each. `names` are the values that a placeholder may stand for."""
    found = {}
    for option, text in (("eval", options.eval), ("test", options.test)):
        try:
            if text:
                found[option] = _checked(text, options, [MODEL, CHECKPOINT, *names])
        except InputError as error:
            raise InputError(f"--{option}: {error}") from None
    return found


def _checked(text: str, options: Options, known: list[str]) -> list[str]:
    is_file = text.split()[0].lower().endswith(".py")
    for name in placeholders.names_in([text]):
        if name not in known:
            hint = suggest(name, known) or f"; it may use {', '.join(known)}"
            raise InputError(
                f"{{{name}}} is not known{hint}. For the text itself, write {{{{{name}}}}}"
            )
    script = read_script(text, [], options.python if is_file else None, gpus=options.gpu)
    words = script.program.words
    if operators := list(filter(_SHELL_WORDS.fullmatch, words)):
        raise InputError(f"no shell reads the command, so {operators[0]} means nothing there")
    is_shell = re.fullmatch(r"(ba|da|z)?sh -\w*c", " ".join([Path(words[0]).name, *words[1:2]]))
    if is_shell and placeholders.names_in(words[2:3]):
        raise InputError("""a shell would read that value. Write sh -c '... "$1"' _ {model}""")
    _check_flags(script)
    return words


def _check_flags(script: Script) -> None:
    """A typing mistake would otherwise show only after the first training."""
    if script.open or script.parser not in ("argparse", "click") or not script.flags:
        return
    known = [word for flag in script.flags for word in (*flag.spellings, *(flag.off or []))]
    for word in script.args if script.positional is None and "--" not in script.args else []:
        head = word.partition("=")[0]
        if re.fullmatch(r"--[\w.-]+", head) and head not in known:
            raise InputError(f"{script.name} has no option {head}{suggest(head, known)}")
    for flag in script.flags:
        if flag.required and script.given(flag) is None:
            raise InputError(f"{script.name} needs {flag}")


def command_words(recipe: Recipe, job: Job, output_dir: Path, work: WorkDir) -> list[str]:
    """Lays the trained model into the private copy, so that the command cannot change it."""
    assert job.parent_model
    trained = output_dir / job.parent_model
    has_copy = work.project.is_private and work.project.guarded
    model = (work.temporary if has_copy else output_dir / job.folder) / MODEL
    files = checkpoints.files_of_training(trained)
    model.mkdir()
    for name, source in files.items():
        if source.is_file():
            (model / name).parent.mkdir(parents=True, exist_ok=True)
            if has_copy:
                work.view.add_placeholder(str(model / name), str(source))
            else:
                shutil.copy2(source, model / name)
    if work.project.is_private and (trained / WRITTEN).exists():
        for original, stored in json.loads((trained / WRITTEN).read_bytes()).items():
            if (trained / stored).is_file():
                work.lay_in(original, trained / stored)

    weights = [name for name in files if is_weights(name)]
    checkpoint = job.parent_checkpoint or (str(weights[0]) if len(weights) == 1 else ".")
    texts = {name: str(value) for name, value in recipe.own_values.items()}
    texts |= {name: recipe.flag(name).text(value) for name, value in job.params.items()}
    texts |= {MODEL: str(model), CHECKPOINT: os.path.normpath(model / checkpoint)}
    words = recipe.commands[job.command]
    return placeholders.filled(words, dict.fromkeys(placeholders.names_in(words), "") | texts)
