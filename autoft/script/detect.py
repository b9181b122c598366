"""A search's recipe, from the script's options and the user's choices."""

import math
import os
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from autoft.core import repeats
from autoft.core.direction import mode_for
from autoft.core.errors import InputError
from autoft.core.flag import Flag, normal_name
from autoft.core.options import Options
from autoft.core.placeholders import names_in
from autoft.core.recipe import Recipe
from autoft.core.space import Param, Params, Space, Value, is_number
from autoft.core.trial import EVAL
from autoft.frameworks import FRAMEWORKS
from autoft.script import distributed, outputs
from autoft.script.builder import RecipeBuilder
from autoft.script.config import edited, names_neighbour
from autoft.script.evaluation import read_commands
from autoft.script.likely_metric import likely_metric
from autoft.script.reading import read_script
from autoft.script.roles import check_no_resume, find_continuation, find_seed
from autoft.script.router import Router
from autoft.script.script import Script

_CONFIGS = ("config", "config_file", "config_path", "cfg")


def detect_recipe(
    script: str,
    args: list[str],
    fixed: dict[str, str],
    space: Space,
    options: Options,
    places: dict[str, str],
) -> Recipe:
    chosen: dict[str, list[Value]] = {name: [text] for name, text in fixed.items()}
    repeated = [
        Param(name, "choice", values[0], values=values)
        for name, values in map(repeats.parse, options.repeat or [])
    ]
    for param in repeated:
        if normal_name(param.name) in (normal_name(entry.name) for entry in space.entries):
            raise InputError(f"{param.name} is tuned, so --repeat cannot take it")
    chosen |= {param.name: list(param.values) for param in [*space.entries, *repeated]}
    commands = read_commands(options, list(chosen.keys() - fixed.keys()))
    found = read_script(script, args, options.python, options.config_file, chosen, options.gpu)
    if found.probed.timed_out and not (found.probed.flags or options.flag_style):
        raise InputError(
            f"cannot detect the options of {found.name}: {found.probed.missed}. Try again, or "
            "add --flag_style=--k=v to pass the names unchecked, as you typed them"
        )
    builder = RecipeBuilder(_router(found, space, options), options, space)
    for name, text in fixed.items():
        builder.fix(name, text)
    places = places | {param.name: "--repeat" for param in repeated}
    for param in [*space.entries, *repeated]:
        try:
            builder.tune(param, may_be_evals=param.name in names_in(commands.get(EVAL, [])))
        except InputError as error:
            raise InputError(f"{places.get(param.name, 'param_list')}: {error}") from None
    for param in repeated:
        _check_is_read(builder, param.name)
    _close_unused_command_line(builder)
    builder.notes[:0] = _script_notes(builder)
    recipe = _finish(builder)
    for option, words in commands.items():
        if recipe.outputs and not names_in(words):
            raise InputError(
                f"--{option} must say where it takes the model, with {{model}} or {{checkpoint}}: "
                "each trial saves into a folder of its own"
            )
    return replace(recipe, commands=commands)


def _check_is_read(builder: RecipeBuilder, name: str) -> None:
    flag, script = builder.flags[name], builder.script
    source = script.training_source
    reads_all = source.calls("vars|getattr|asdict") or "__dict__" in source.attributes
    is_own = script.program.is_own and not script.framework and flag.parser == "argparse"
    if is_own and not reads_all and flag.name not in source.attributes:
        raise InputError(f"--repeat: {script.name} has {flag}, but never reads it")


def _own_validation(builder: RecipeBuilder) -> str | None:
    """With --eval, the training's metric serves only to stop poor trials and to pick an epoch."""
    own = builder.options.stop_metric or likely_metric(builder.script)
    builder.fields.update(validation=own, validation_mode=mode_for(own) if own else "max")
    none = "none was found, so no trial stops early; --stop_metric names one"
    builder.notes.append(f"the training's own validation: {own or none}")
    return own


def _router(script: Script, space: Space, options: Options) -> Router:
    """With the script's own config file, where a name is in that and nowhere else."""
    router = Router(script, options.flag_style)
    vias = {param.name: param.via for param in space.entries}
    for name in [] if script.config_file else script.chosen:
        with suppress(InputError):  # it is raised again, with its place, when the name is resolved
            if file := router.config_for(name, vias.get(name, "")):
                return Router(script.with_config(file), options.flag_style)
    return router


def _close_unused_command_line(builder: RecipeBuilder) -> None:
    """A script that takes its values in another way gets none of the plain contract's flags."""
    script = builder.script
    takes_flags = any(flag.parser == "unknown" for flag in builder.flags.values())
    elsewhere = any(flag.parser in ("code", "env", "wandb") for flag in builder.flags.values())
    if builder.router.by_flag.guessed_style and not script.source.mentions("checkpoint_dir"):
        builder.script = replace(script, open=False)
    if elsewhere and not takes_flags and not script.source.parses_by_hand:
        builder.script = replace(script, open=False)


def _script_notes(builder: RecipeBuilder) -> list[str]:
    script = builder.script
    if script.notebook:
        skipped = script.notebook.skipped
        listing = "; ".join(line[:40] for line in skipped[:5]) + ("; ..." if skipped[5:] else "")
        return ["the notebook runs as a script" + (f", without: {listing}" if skipped else "")]
    if script.flags:
        origin = "its top-level constants" if script.parser == "globals" else script.parser
        return [f"options: detected from {origin}"]
    if any(flag.parser in ("unknown", "config") for flag in builder.flags.values()):
        return [f"options: not detected ({script.probed.missed}); names are passed as typed"]
    return []


def _finish(builder: RecipeBuilder) -> Recipe:
    script, options = builder.script, builder.options
    metric = (
        _own_validation(builder) if options.eval else options.metric or script.source.reported()
    )
    outputs.place_outputs(builder)
    if options.continues_models:
        find_continuation(builder)
    find_seed(builder)
    check_no_resume(builder)
    for framework in FRAMEWORKS:
        framework.complete(builder, metric)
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
        metric=None if options.eval else script.source.reported(),
        reads_number="AUTOFT_TRIAL" in script.training_source.strings,
        args=builder.script.args,
        style=builder.style,
        flags={name: _recorded(flag) for name, flag in builder.flags.items()},
        flags_at=builder.script.flags_at,
        fixed=builder.fixed,
        own_values=_own_values(builder),
        variables=_variables(script),
        sources=_sources(builder),
        notebook=script.notebook.stripped if script.notebook else "",
        **builder.fields,
    )


def _own_values(builder: RecipeBuilder) -> Params:
    """What the script uses for each parameter if it is not given one, where that is known."""
    defaults = {entry.name: builder.flags[entry.name].default for entry in builder.space.entries}
    return {
        name: value
        for name, value in defaults.items()
        if isinstance(value, str | bool) or (is_number(value) and math.isfinite(value))
    }


def _variables(script: Script) -> dict[str, str]:
    """A plot's window would hold a trial until someone closed it."""
    plots = script.notebook or script.source.uses("matplotlib", "seaborn")
    return {"MPLBACKEND": "Agg"} if plots else {}


def _sources(builder: RecipeBuilder) -> dict[str, str]:
    script = builder.script
    files = {edit["file"] for flag in builder.flags.values() for edit in flag.edits}
    if script.notebook:
        files.add(os.path.relpath(script.name))
    contents = {file: builder.router.code.contents[file] for file in sorted(files)}
    if script.config_file and builder.fields["config_at"] is None:
        contents[os.path.relpath(script.config_file)] = Path(script.config_file).read_bytes()
    return {file: content.decode("latin-1") for file, content in contents.items()}


def _recorded(flag: Flag) -> dict[str, Any]:
    """Without what only detection needs; a default such as infinity is not even JSON."""
    default = flag.default if isinstance(flag.default, str) else None
    return asdict(replace(flag, help="", default=default))


def _hand_over_config(builder: RecipeBuilder, file: str) -> None:
    at = _config_word(builder, file)
    script = builder.script
    if at is not None:
        args = list(script.args)
        args[at] = "" if script.is_config(args[at]) else args[at].partition("=")[0] + "="
        builder.script = replace(script, args=args)
    keys = {flag.name for flag in script.options if flag.parser == "config"}
    settings = {key: value for key, value in script.settings.items() if key in keys}
    text = edited(file, script.config_text, settings) if settings else script.config_text
    builder.fields.update(config_file=file, config_text=text, config_at=at)
    builder.fields["config_names_neighbour"] = names_neighbour(file, text)
    builder.notes.append(f"each trial gets its own copy of {file}")


def _config_word(builder: RecipeBuilder, file: str) -> int | None:
    """Which argument names the config file. None if the script opens it by name."""
    script = builder.script
    for at, word in reversed(list(enumerate(script.args))):
        if script.is_config(word) or script.is_config(word.partition("=")[2]):
            return at
    flags = [f for f in script.flags if script.is_config(f.default)]
    flags += [f for f in script.flags if f.leaf in _CONFIGS and script.given(f) is None]
    if flags:
        builder.script = script.with_args(flags[0].assign(file, builder.spaced))
        return builder.script.end_of_flags - 1
    named_in_code = Path(file).name in script.source.strings
    if named_in_code or any(map(script.is_config, script.named_configs)):
        return None
    raise InputError(
        f"the command does not name {file}, so a copy cannot take its place. End it "
        f"as you would when running the script, such as: -- --config {file}"
    )
