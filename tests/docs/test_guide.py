"""The docs' commands work: those on the guide's example are run, and all are parsed."""

import re
import shlex
import shutil
import sys

import pytest
from support import ROOT

import autoft
from autoft.cli.arguments import COMMANDS, CommandParser

EXAMPLE = ROOT / "examples/guide"
GUIDE = ROOT / "docs/guide"
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]
# In the README's order: the first page makes what the later ones use.
GUIDE_PAGES = re.findall(r"^\| \[.*\]\(docs/guide/(.*?)\)", PAGES[0].read_text(), re.M)


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.S | re.M)


def commands(page):
    """The words after `autoft` in each line of shell, also behind a launcher."""
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if "autoft" in words:
                yield words[words.index("autoft") + 1 :]


class Parsed(Exception):
    pass


class OnlyParser(CommandParser):
    def read(self, *words, **how):
        super().read(*words, **how)
        raise Parsed


def test_every_command_is_parsed():
    every = [words for page in PAGES for words in commands(page)]
    assert any("--gpu" in words for words in every)
    for name, *words in every:
        command, description = COMMANDS[name]
        with pytest.raises(Parsed):
            command(OnlyParser(name, description), words)


def test_following_the_guide(project):
    assert sorted(GUIDE_PAGES) == sorted(page.name for page in GUIDE.iterdir())
    shutil.copytree(EXAMPLE, project.path, dirs_exist_ok=True)
    (project.path / "bin").mkdir()
    (project.path / "bin/python").symlink_to(sys.executable)
    project.env["PATH"] = f"{project.path / 'bin'}:{project.env['PATH']}"
    ran = set()
    for name in GUIDE_PAGES:
        for words in commands(GUIDE / name):
            # A search on any other script stands for one of the reader's own.
            if words[0] != "run" or (EXAMPLE / words[1]).exists():
                project.autoft(*words)
                ran.add(words[0])
        for block in blocks(GUIDE / name, "python"):
            project.autoft("-c", block, prefix=[sys.executable])

    assert ran == COMMANDS.keys() - {"cancel", "stop"}
    for path in (
        "out/best_model/model.json",
        "out/best_params.yaml",
        "out/report.html",
        "out/retrained/model.json",
        "scored/trials/0000/test",
        "folds/best_model/fold=2/model.json",
        "notebook/best_notebook.ipynb",
        "autoft_functions",
    ):
        assert (project.path / path).exists(), path
    assert not (project.path / "model.json").exists()
    trials = autoft.load(project.out).trials
    assert len(trials) == 9
    assert (trials[-1]["lr"], trials[-1]["state"]) == (0.05, "finished")
    assert 0.5 < autoft.load(project.path / "scored").best_score <= 1
    assert autoft.load(project.path / "function").best_score < 0.69  # an untrained model has log 2
