"""The script's flags for its output, which are set to each trial's folder.

This only keeps a trial from finding the user's earlier checkpoints. What a trial writes is private
anyway; see autoft/isolation/.
"""

import ast
import os
import re
import sys
from pathlib import Path

from autoft.core.errors import InputError
from autoft.core.flag import Flag
from autoft.core.recipe import MODEL, unknown_flag
from autoft.frameworks import FRAMEWORKS
from autoft.script.builder import RecipeBuilder
from autoft.script.contract import takes_folder_flag
from autoft.script.script import Script
from autoft.storage.code import project_folders
from autoft.storage.kinds import is_weights

_PLACE = "_?(dir|directory|folder|path|root|to|file)"
# Names for the model's place, likeliest first.
_OUTPUTS = [
    "saved_params_dir",
    "checkpoint_dir",
    "(output|out)_?(dir|directory|folder)",
    "default_root_dir",
    f"(model_)?(output|out|saved?)(_model)?{_PLACE}|(checkpoints?|ckpts?)_?(dir|folder)",
    "(work|exp|experiment|run|job|results?)_?(dir|folder)|dirpath",
    "output|out|outf|save|model_out(put)?",
]
# These name an input as often, so their help or the source must show a save.
_EITHER = f"(best_)?(model|checkpoints?|ckpts?|weights|snapshot|exp)({_PLACE})?|save_model|project"
_LOGS = f"(log|logs|logging|tensorboard|tb)(_log)?{_PLACE}|logs"
_SAVES = re.compile(r"\b(sav|writ|stor|output)", re.IGNORECASE)
_LOADS = re.compile(
    r"\b(load|resum|restor|pre-?trained|initiali[sz]|input|continu|start)", re.IGNORECASE
)
_SAVERS = r"(?i)(?!load).*save.*|dump|open|makedirs|mkdir|ModelCheckpoint"
_CONTRACT = ("saved_params_dir", "checkpoint_dir")


def place_outputs(builder: RecipeBuilder) -> None:
    script = builder.script
    asked = [os.path.normpath(path) for path in builder.options.saves or []]
    saves = [path for path in asked if path.lower() != "none"]
    for path in saves:
        if os.path.isabs(path) or os.path.basename(path) in (os.curdir, os.pardir):
            raise InputError(f"--saves takes a path inside the working folder, not {path}")

    flags = model_flags(script)
    if chosen := builder.chosen("checkpoint_flag"):
        flags = [chosen]
    elif asked:
        flags = [f for f in flags if script.given(f) is None and (saves or f.required)]
    elif not flags and takes_folder_flag(script):
        flags = [script.find("checkpoint_dir") or unknown_flag("checkpoint_dir", builder.style)]

    paths, make = {}, []
    for flag in [*flags, *(log for log in _log_flags(script, flags) if log not in flags)]:
        path = _path_for(script, flag, flags)
        paths[builder.keep(flag, "each trial's folder")] = path
        if _expects_folder(script, flag):
            make.append(path.rstrip("/"))
        elif "/" in path.rstrip("/"):
            make.append(os.path.dirname(path.rstrip("/")))
        if flag in flags:
            given = script.given(flag)
            instead = "" if given is None else f", not to {given}"
            builder.notes.append(f"model: {flag} is set to each trial's {path}{instead}")
    switch = script.named("save_model")
    if switch and switch.switch and (saves or flags or not asked):
        builder.add(switch, True)
    if saves:
        builder.notes.append(f"model: each trial's own {', '.join(saves)}")
    elif not flags:
        builder.notes.append("model: what each trial saves in its private copy of the project")
    if _may_push(script):
        builder.notes.append("trials do not push to the Hugging Face Hub; the retrain command does")
    builder.fields.update(outputs=paths, make=make, saves=saves)


def _may_push(script: Script) -> bool:
    """For the plan alone: runtime/frameworks/huggingface_hub.py stops every push."""
    if script.named("push_to_hub"):
        return bool(script.value("push_to_hub"))
    source = script.source
    return bool(source.calls("push_to_hub|upload_folder") or source.keywords("push_to_hub"))


def model_flags(script: Script) -> list[Flag]:
    """The options that say where the model goes; the first stands for DIR."""
    ranks = {flag.name: _rank(script, flag) for flag in script.options if _is_path(script, flag)}
    flags = [flag for flag in script.options if ranks.get(flag.name) is not None]
    flags.sort(key=lambda flag: (ranks[flag.name], flag.name.count(".")))
    flags = list({flag.name: flag for flag in reversed(flags)}.values())[::-1]
    flags = [f for f in flags if not (_is_derived(f, flags) or _holds_config(script, f))]
    flags = [flag for flag in flags if not _may_be_input(script, flag, alone=len(flags) == 1)]
    if script.framework:
        return [flag for flag in flags if flag.leaf == script.framework.output_option][:1]
    if flags and flags[0].leaf == "saved_params_dir":
        return flags[:1]
    flags[1:] = [flag for flag in flags[1:] if _is_second_output(script, flag)]
    if script.parser == "hydra" and _saves_in_run_dir(script):
        flags += filter(None, [script.find("hydra.run.dir")])
    return flags


def _rank(script: Script, flag: Flag) -> int | None:
    """Lower for a likelier name; None for a flag that is not about the model's place."""
    saves, loads = _SAVES.search(flag.help), _LOADS.search(flag.help)
    for rank, names in enumerate(_OUTPUTS):
        if re.fullmatch(names, flag.leaf):
            is_only_folder = flag.leaf == "checkpoint_dir" and not _has_other_output(script, flag)
            return rank if saves or not loads or is_only_folder else None
    if re.fullmatch(_EITHER, flag.leaf):
        says_so = re.search(r"\b(save|saving|write|store|output)\b", flag.help.lower())
        names_place = re.search(_PLACE, flag.leaf) or is_weights(Path(str(flag.default)))
        is_saved_to = names_place and script.source.passes(flag.leaf, _SAVERS)
        is_loaded = loads or script.source.passes(flag.leaf, "from_pretrained")
        return len(_OUTPUTS) if (says_so or is_saved_to) and not is_loaded else None
    if re.fullmatch(_LOGS, flag.leaf) and re.search("checkpoint|model|weights", flag.help.lower()):
        return len(_OUTPUTS) + 1
    return None


def _has_other_output(script: Script, flag: Flag) -> bool:
    others = (other for other in script.options if other.name != flag.name)
    return any(re.fullmatch("|".join(_OUTPUTS), other.leaf) for other in others)


def _is_path(script: Script, flag: Flag) -> bool:
    if flag.switch or flag.choices or flag.type not in ("", "str", "NoneType"):
        return False
    if not isinstance(flag.default, str | None) or flag.name.startswith("hydra."):
        return False
    if "." in flag.name and (flag.name.startswith("data") or not re.search(_PLACE, flag.leaf)):
        return False  # as data.save_dir, or model.output
    return not any(other.name.startswith(f"{flag.name}.") for other in script.options)


def _may_be_input(script: Script, flag: Flag, alone: bool) -> bool:
    """Whether a checkpoint flag names files that the user has, as the pretrained weights."""
    if not re.match("checkpoint|ckpt", flag.leaf) or _SAVES.search(flag.help):
        return False
    given = script.given(flag)
    folder = Path(str(given or flag.default or os.devnull))
    has_files = folder.is_dir() and any(folder.iterdir())
    if alone and given is not None:
        return has_files and _is_private(script, str(given))
    return has_files and not alone


def _holds_config(script: Script, flag: Flag) -> bool:
    """Whether the script looks for its settings in this folder, and not in a trial's empty one."""
    name = os.path.basename(script.config_file or "")
    path = os.path.join(str(script.given(flag) or flag.default), name)
    return name in script.training_source.strings and script.is_config(path)


def _is_second_output(script: Script, flag: Flag) -> bool:
    """Without a value it is off, or follows from the first."""
    value = script.given(flag)
    if value is not None:
        is_shared = sys.platform == "win32" or not _is_private(script, str(value))
        return is_shared and flag.leaf != "output_file"
    in_use = flag.default or flag.required or flag.leaf in ("default_root_dir", "checkpoint_dir")
    return bool(in_use and (re.search(_PLACE, flag.leaf) or _file_name(script, flag)))


def _log_flags(script: Script, models: list[Flag]) -> list[Flag]:
    logs = [flag for flag in script.options if re.fullmatch(_LOGS, flag.leaf) and flag.default]
    logs = [flag for flag in logs if _is_path(script, flag) and script.given(flag) is None]
    if script.parser == "hydra":
        logs += filter(None, [script.find("hydra.run.dir")])
    if models and models[0].leaf == "saved_params_dir":  # PaddleHub's clear the other
        logs += filter(None, [script.find("checkpoint_dir")])
    return [flag for flag in logs if not _is_derived(flag, models)]


def _path_for(script: Script, flag: Flag, models: list[Flag]) -> str:
    """Within the trial's folder."""
    folder = MODEL if flag in models else "logs"
    if file := _file_name(script, flag):
        return f"{folder}/{file}"
    name = "hydra" if flag.name == "hydra.run.dir" else flag.leaf
    path = folder if models[:1] == [flag] else f"{folder}/{name}"
    return path + "/" if str(flag.default).endswith("/") else path  # for `args.out + "net.pt"`


def _file_name(script: Script, flag: Flag) -> str | None:
    """The file's name, for a flag that names a file rather than a folder."""
    if _names_folder(flag):
        return None
    example = os.path.basename(str(script.given(flag) or flag.default or ""))
    if re.fullmatch(r"[^$]+\.[a-z]\w*", example):
        return example
    saved = [call.args[0] for call in script.source.calls("save|ModelCheckpoint") if call.args]
    if flag.leaf in [getattr(node, "attr", "") for node in saved]:
        for framework in FRAMEWORKS:
            if framework.model_file and script.source.uses(framework.name):
                return framework.model_file
    return None


def _expects_folder(script: Script, flag: Flag) -> bool:
    """Whether the script may count on the folder, and nothing in it would object to one."""
    makers = script.source.calls("mkdir|makedirs|copytree")
    if os.path.isdir(str(script.given(flag) or flag.default)):
        return all("exist_ok" in ast.unparse(call) for call in makers)
    builds_paths = script.source.passes(flag.leaf, "join|Path")
    return builds_paths and _names_folder(flag) and not (makers or flag.leaf in _CONTRACT)


def _names_folder(flag: Flag) -> bool:
    return bool(re.search(r"(dir|directory|folder|root)$", flag.leaf))


def _is_private(script: Script, path: str) -> bool:
    file = script.program.file
    folders = project_folders(os.getcwd(), str(file) if file else None)
    return any(Path(os.path.abspath(path)).is_relative_to(folder) for folder in folders)


def _is_derived(flag: Flag, others: list[Flag]) -> bool:
    """Whether a config builds this path from another one, as in ${output_dir}/checkpoints."""
    references = re.findall(r"\$\{(.*?)\}", str(flag.default))
    leaves = {other.leaf for other in others if other.name != flag.name}
    return any(r.startswith("hydra:run") or r.rpartition(".")[2] in leaves for r in references)


def _saves_in_run_dir(script: Script) -> bool:
    calls = script.source.calls("get")
    asked = any(ast.unparse(call).endswith("HydraConfig.get()") for call in calls)
    defaults = (str(flag.default).replace("runtime.cwd", "") for flag in script.flags)
    return bool(script.value("chdir") or asked or any("${hydra:run" in text for text in defaults))
