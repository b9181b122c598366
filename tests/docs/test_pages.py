"""Links lead somewhere, and the reference names the whole interface."""

import re
from dataclasses import fields

import pytest
from support import ROOT

import autoft
from autoft.api.result import Result
from autoft.cli.arguments import COMMANDS
from autoft.core.options import OPTIONS
from autoft.storage.paramfile import read_params

DOCS = sorted((ROOT / "docs").rglob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS, ROOT / "benchmarks/arena/README.md"]
REFERENCE = ROOT / "docs/reference"


def prose(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.S | re.M)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def links(page):
    """Each link within the repository, as its file and its anchor."""
    for target in re.findall(r"\]\((?!https?:)([^)]*)\)", prose(page)):
        path, _, anchor = target.partition("#")
        yield (page.parent / path).resolve() if path else page, anchor


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_and_anchors_exist(page):
    for path, anchor in links(page):
        assert path.exists()
        assert not anchor or anchor in anchors(path), path


def test_the_readme_lists_every_page():
    assert set(DOCS) <= {path for path, _ in links(ROOT / "README.md")}


def test_the_reference_has_every_command_and_option():
    text = (REFERENCE / "commands.md").read_text()
    assert set(re.findall(r"^\| `autoft (\w+)", text, re.M)) == COMMANDS.keys()
    table = text.partition("| Option |")[2].partition("\n\n")[0]
    assert set(re.findall(r"`--(\w\w+)", table)) == {*OPTIONS, "param_file"}


def test_the_reference_has_every_python_name():
    text = (REFERENCE / "python.md").read_text()
    assert set(autoft.__all__) <= set(re.findall(r"`autoft\.(\w+)", text))
    assert {field.name for field in fields(Result)} <= set(re.findall(r"`(\w+)`", text))


def test_the_reference_has_a_valid_parameter_file(tmp_path):
    text = re.search(r"```yaml\n(.*?)```", (REFERENCE / "params.md").read_text(), re.S)[1]
    (tmp_path / "params.yaml").write_text(text)
    assert len(read_params(tmp_path / "params.yaml").space.entries) == text.count("name:")
