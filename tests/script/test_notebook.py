import json
import subprocess
from pathlib import Path

import pytest

from autoft.core.errors import InputError
from autoft.script import write_best_config

CELLS = [
    "%%capture\n!pip install a \\\n  b\nif True:\n    !echo it's\n%matplotlib inline\nlen?",
    "%%bash\nexit 1",
    "%%writefile helper.py\nDEPTH = 3",
    "%env MODE=fast\nimport json, os, helper\nfiles = !ls\nrest = (7\n% 4)\ntext = '''\n!kept'''",
    "%time lr = 0.1\ndisplay(lr)",
    "from __future__ import annotations\n!mkdir -p a/b\nsize: Unknown = os.listdir('a/b')",
    "class Shown(dict): __repr__ = lambda self: json.dumps(self)",
    "Shown(lr=lr, n=2, more=[rest, text, helper.DEPTH, os.environ['MODE'], open('data').read()])",
]


def notebook(cells, **metadata):
    code = [
        {"cell_type": "code", "source": text.splitlines(True), "outputs": [{"text": "old"}]}
        for text in cells
    ]
    cells = [{"cell_type": "markdown", "source": "# Tïtle"}, *code]
    return json.dumps({"cells": cells, "metadata": metadata}, indent=1, ensure_ascii=False)


@pytest.mark.parametrize("folder", ["", "my notebooks/"])
def test_a_notebook_runs_as_jupyter_would_run_it(bench, folder):
    bench.write(f"{folder}data", "here")
    file = Path(f"{folder}train.ipynb")
    file.write_bytes(notebook(CELLS).replace("\n", "\r\n").encode("utf-8-sig"))
    params = {"lr": 0.5, "n": 5}
    recipe = bench.detect(params, script=str(file))
    assert "without: !pip install a \\; !echo it's; %matplotlib inline; len?" in recipe.notes[0]
    assert f"lr is set at {file}:cell6:1 (lr = 0.1)" in recipe.notes
    wanted = {**params, "more": [3, "\n!kept", 3, "fast", "here"]}
    assert bench.run(recipe, params) == wanted

    write_best_config(recipe, params, bench.out)
    best = json.loads((bench.out / "best_notebook.ipynb").read_text())
    changed = [text.replace("%time lr = 0.1", "lr = 0.5").replace("n=2", "n=5") for text in CELLS]
    assert ["".join(cell["source"]) for cell in best["cells"]] == ["# Tïtle", *changed]
    assert best["cells"][1]["outputs"] == []
    subprocess.run(*recipe.before_retrain("out put"), check=True)
    assert bench.call(recipe.retrain(params, "out put")) == wanted


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("{\n[", "train.ipynb:2: not a notebook"),
        ("[]", "not a notebook"),
        (notebook(["lr = 1"]).replace('"code"', '"Code"'), "unknown type 'Code'"),
        (notebook(["lr = 1", "a\nb c"]), "train.ipynb, cell 3, line 2: invalid syntax"),
        (notebook([], kernelspec={"language": "R"}), "only Python notebooks"),
        (notebook(["!python train.py --lr 1"]), "sets no value named 'lr'"),
        (notebook(["lr = 1\nf(lr)", "lr = 2\nf(lr)"]), r"lr@cell3:1  \(train.ipynb:cell3:1"),
    ],
)
def test_bad_notebooks(bench, text, message):
    Path("train.ipynb").write_text(text)
    with pytest.raises(InputError, match=message):
        bench.detect({"lr": 1}, script="train.ipynb")
