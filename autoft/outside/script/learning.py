"""A search's recipe, from the script's options and the user's choices."""

import os
import shlex
from dataclasses import asdict, replace
from typing import Any

from autoft.outside.script import launchers, outputs
from autoft.outside.script.config import edited
from autoft.outside.script.draft import Draft
from autoft.outside.script.keeping import Kept, kept_model
from autoft.outside.script.roles import check_no_resume, find_continuation, find_seed
from autoft.outside.script.script import Script
from autoft.outside.script.trainer import complete_trainer
from autoft.values.errors import InputError
from autoft.values.flag import Flag
from autoft.values.options import Options
from autoft.values.recipe import MODEL, Recipe, unknown_flag
from autoft.values.space import Space

_CONFIGS = ("config", "config_file", "config_path", "cfg")


def learn(
    script: str,
    args: list[str],
    fixed: dict[str, str],
    space: Space,
    options: Options,
    places: dict[str, str],
) -> Recipe:
    draft = Draft(Script(script, args, options.python, options.config_file), options, space)
    for name, text in fixed.items():
        draft.fix(name, text)
    for param in space.params:
        try:
            draft.tune(param)
        except InputError as error:
            raise InputError(f"{places.get(param.name, 'param_list')}: {error}") from None
    return _finish(draft)


def _finish(draft: Draft) -> Recipe:
    script, options = draft.script, draft.options
    metric = options.metric or script.source.reported()
    _place_outputs(draft)
    if options.continues_models:
        find_continuation(draft)
    find_seed(draft)
    check_no_resume(draft)
    if script.hf:
        complete_trainer(draft, metric)
    logger = script.named("logger") if script.source.lightning and metric else None
    if logger and logger.default is None and "csv" in logger.choices:
        draft.add(logger, "csv")  # a Hydra group; with no logger, only the last epoch is shown
    if draft.added:
        draft.notes.append(f"added: {' '.join(draft.added)}")
    if script.config_file:
        _hand_over_config(draft, script.config_file)
    kept = Kept(options.score) if options.score else kept_model(script, metric)
    return Recipe(
        cwd=os.getcwd(),
        program=script.program.words,
        start=script.program.start,
        script_file=str(script.program.file) if script.program.file else None,
        notes=[*draft.notes, *filter(None, [kept.note])],
        score=kept.rule,
        kept_by=kept.by,
        ranks=launchers.ranks(script.program.before) or options.gpus_per_trial,
        metric=script.source.reported(),
        args=script.args,
        style=draft.style,
        flags={name: _recorded(flag) for name, flag in draft.flags.items()},
        **draft.fields,
    )


def _recorded(flag: Flag) -> dict[str, Any]:
    """Without what only learning needs; a default such as infinity is not even JSON."""
    default = flag.default if isinstance(flag.default, str) else None
    return asdict(replace(flag, help="", default=default))


def _place_outputs(draft: Draft) -> None:
    script, source = draft.script, draft.script.source
    asked = [os.path.normpath(path) for path in draft.options.saves or []]
    saves = [path for path in asked if path.lower() != "none"]
    for path in saves:
        if os.path.isabs(path) or os.path.basename(path) in (os.curdir, os.pardir):
            raise InputError(f"--saves takes a path inside the working folder, not {path}")
    flags = outputs.model_flags(script)
    if chosen := draft.chosen("checkpoint_flag"):
        flags = [chosen]
    elif asked:
        free = [flag for flag in flags if script.given(flag) is None]
        flags = [flag for flag in free if saves or flag.required]
    elif not flags:
        flags = _contract_flag(draft)
    # The plain contract: the user's own working folder and arguments, and DIR as it is.
    plain = flags and flags[0].leaf == "checkpoint_dir" and source.mentions("checkpoint_dir")
    flags[1:] = [flag for flag in flags[1:] if not plain or script.given(flag) is None]
    for flag in flags:
        outputs.check_unset(script, flag)
    steered = outputs.steer(script, flags)
    paths = {draft.keep(flag, "each trial's folder"): path for flag, path in steered.paths}
    named = [] if script.value("chdir") else [*source.written(), *outputs.listed_paths(script)]
    if asked:  # a link would let trials write over the user's copy, and over each other's
        named += source.maybe_written()
    elif plain and named:
        draft.notes.append(f"all trials share {', '.join(named)}; --saves gives each its own")
        named = []
    saves = saves if asked else named
    for flag, path in steered.paths:
        if path.startswith(MODEL):
            draft.notes.append(f"model: {flag} is set to each trial's {path}")
    if (switch := script.named("save_model")) and switch.switch and (saves or flags):
        draft.add(switch, True)
    if saves:
        draft.notes.append(f"each trial has its own {', '.join(saves)} in the working folder")
    up = max([outputs.climb(script), *(path.count("..") for path in saves)]) if saves else 0
    draft.fields.update(outputs=paths, make=steered.make, logs=[] if plain else steered.logs)
    draft.fields.update(saves=saves, private=named, climb=up)


def _contract_flag(draft: Draft) -> list[Flag]:
    """For a script none of whose options is known to name its folder."""
    script, source = draft.script, draft.script.source
    by_hand = "--checkpoint_dir" in {text.rstrip("=") for text in source.strings}
    takes_any = script.open and not (source.drops_unknown and source.written())
    if source.calls_of("autoft.torch.save") and not by_hand:
        return []
    if by_hand or takes_any:
        return [script.find("checkpoint_dir") or unknown_flag("checkpoint_dir", draft.style)]
    if source.mentions("AUTOFT_TRIAL_DIR"):
        return []
    written = " ".join(f"--saves {shlex.quote(path)}" for path in source.maybe_written())
    raise InputError(
        f"{script.name} has no flag for an output folder that autoft knows, so trials would "
        f"overwrite each other's files. Add {written or '--saves PATH'} for what it writes in "
        "its working folder, --saves none if it saves nothing, or --checkpoint_flag FLAG"
    )


def _hand_over_config(draft: Draft, file: str) -> None:
    script = draft.script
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
        script.args += flags[0].assign(file, draft.spaced)
    at = named[-1] if named else len(script.args) - 1
    word = script.args[at]
    script.args[at] = "" if script.is_config(word) else word.partition("=")[0] + "="
    keys = {flag.name for flag in script.options if flag.parser == "config"}
    settings = {key: value for key, value in script.settings.items() if key in keys}
    text = edited(file, script.config_text, settings) if settings else script.config_text
    draft.fields.update(config_file=file, config_text=text, config_at=at)
    draft.notes.append(f"each trial gets its own copy of {file}")
