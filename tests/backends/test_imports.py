import pytest

from autoft.backends.local.imports import early_imports


@pytest.mark.parametrize(
    ("source", "early"),
    [
        ('"""Doc."""\nfrom __future__ import annotations\nimport os, numpy', ["import os, numpy"]),
        ("import autoft\nfrom transformers import Trainer", ["from transformers import Trainer"]),
        ("import os\nos.environ['A'] = '1'\nimport torch", ["import os"]),
        ("import numpy\nimport settings\nimport torch", ["import numpy"]),
        ("import comet_ml\nimport torch", []),
        ("from . import x\nimport torch", []),
        ("import datasets\nimport torch", []),
        ("import torch\ntorch.optim.SGD", ["import torch", "import torch._dynamo"]),
        ("import torch, os\nos.environ['A'] = 'b'\ntorch.optim.SGD", ["import torch, os"]),
        ("import torch\nimport settings\ntorch.optim.SGD", ["import torch"]),
        ("import (", []),
    ],
)
def test_only_what_cannot_change_the_meaning_is_loaded_ahead(tmp_path, source, early):
    (tmp_path / "settings.py").touch()
    (tmp_path / "datasets.py").touch()
    (tmp_path / "train.py").write_text(source)
    assert early_imports(tmp_path / "train.py") == early
