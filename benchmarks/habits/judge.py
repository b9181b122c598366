"""Searches one generated script, and compares the result with the truth."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import autoft
from benchmarks.habits.scripts import Project


def judge(project: Project, folder: Path) -> tuple[str, str]:
    """One of "right", "refused" and "wrong", with the reason."""
    for name, text in project.files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    script, *words = project.words
    command = [sys.executable, "-m", "autoft", "run", script, "--output_dir", "out"]
    command += ["--evaluator", "fulltrail", "--tuning_strategy", "random", *words]
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    done = subprocess.run(
        command, cwd=folder, env={**os.environ, "PATH": path}, capture_output=True, text=True
    )

    present = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*")}
    now = {n: p.read_text() for n, p in present.items() if p.is_file() and n[:4] != "out/"}
    if now != project.files:
        changed = {name for name, _ in now.items() ^ project.files.items()}
        return "wrong", f"it changed the user's {', '.join(sorted(changed))}"
    if done.returncode:
        refused = "Traceback" not in done.stderr and "--metric" in done.stderr
        return "refused" if refused else "wrong", done.stderr.strip()

    result = autoft.load(folder / "out")
    (rate,) = (result.best_params or {}).values()
    if (rate, result.best_score) != (project.rate, project.score):
        return "wrong", f"{result.best_score} at {rate}, not {project.score} at {project.rate}"
    named = re.search(r"The checkpoint that scored is (\S+)", done.stdout)
    models = [folder / "out" / named[1]] if named else []
    kept = [path for path in (folder / "out/best_model").rglob("*") if path.is_file()]
    if lacking := set(project.parts) - {path.name for path in kept}:
        return "wrong", f"best_model/ lacks {sorted(lacking)}"
    models = models or [path for path in kept if path.name not in project.parts]
    if [json.loads(path.read_text()) for path in models] != [
        {"rate": rate, "score": project.score}
    ]:
        return "wrong", f"the model that scored is not among {[path.name for path in models]}"
    return "right", ""
