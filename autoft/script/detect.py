"""A search's recipe, from the script's options and the user's choices."""

import os
from dataclasses import asdict, replace
from typing import Any

from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.core.options import Options
from autoft.core.recipe import Recipe
from autoft.core.space import Space
from autoft.script import distributed, outputs
from autoft.script.builder import RecipeBuilder
from autoft.script.config import edited
from autoft.script.roles import check_no_resume, find_continuation, find_seed
from autoft.script.script import Script
from autoft.script.trainer import complete_trainer

_CONFIGS = ("config", "config_file", "config_path", "cfg")


def detect_recipe(
    script: str,
    args: list[str],
    fixed: dict[str, str],
    space: Space,
    options: Options,
    places: dict[str, str],
) -> Recipe:
    builder = RecipeBuilder(
        Script(script, args, options.python, options.config_file), options, space
    )
    for name, text in fixed.items():
        builder.fix(name, text)
    for param in space.entries:
        try:
            builder.tune(param)
        except InputError as error:
            raise InputError(f"{places.get(param.name, 'param_list')}: {error}") from None
    return _finish(builder)


def _finish(builder: RecipeBuilder) -> Recipe:
    script, options = builder.script, builder.options
    metric = options.metric or script.source.reported()
    outputs.place_outputs(builder)
    if options.continues_models:
        find_continuation(builder)
    find_seed(builder)
    check_no_resume(builder)
    if script.hf:
        complete_trainer(builder, metric)
    if builder.added:
        builder.notes.append(f"added: {' '.join(builder.added)}")
    if script.config_file:
        _hand_over_config(builder, script.config_file)
    return Recipe(
        cwd=os.getcwd(),
        program=script.program.words,
        start=script.program.start,
        script_file=str(script.program.file) if script.program.file else None,
        notes=builder.notes,
        ranks=distributed.ranks(script.program.before) or options.gpus_per_trial,
        metric=script.source.reported(),
        args=script.args,
        style=builder.style,
        flags={name: _recorded(flag) for name, flag in builder.flags.items()},
        **builder.fields,
    )


def _recorded(flag: Flag) -> dict[str, Any]:
    """Without what only detection needs; a default such as infinity is not even JSON."""
    default = flag.default if isinstance(flag.default, str) else None
    return asdict(replace(flag, help="", default=default))


def _hand_over_config(builder: RecipeBuilder, file: str) -> None:
    script = builder.script
    named = [
        at
        for at, word in enumerate(script.args)
        if script.is_config(word) or script.is_config(word.partition("=")[2])
    ]
    if not named:
        flags = [f for f in script.flags if script.is_config(f.default)]
        flags += [f for f in script.flags if f.leaf in _CONFIGS and script.given(f) is None]
        if not flags:
            raise InputError(
                f"the command does not name {file}, so a copy cannot take its place. End it "
                f"as you would when running the script, such as: -- --config {file}"
            )
        script.args += flags[0].assign(file, builder.spaced)
    at = named[-1] if named else len(script.args) - 1
    word = script.args[at]
    script.args[at] = "" if script.is_config(word) else word.partition("=")[0] + "="
    keys = {flag.name for flag in script.options if flag.parser == "config"}
    settings = {key: value for key, value in script.settings.items() if key in keys}
    text = edited(file, script.config_text, settings) if settings else script.config_text
    builder.fields.update(config_file=file, config_text=text, config_at=at)
    builder.notes.append(f"each trial gets its own copy of {file}")
