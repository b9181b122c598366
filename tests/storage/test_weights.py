import argparse
import json
import os
from pathlib import PurePath

import pytest
import torch
from safetensors.torch import save_file

from autoft.core.errors import InputError
from autoft.storage.weights import as_array, read_weights

STATE = {"a.weight": torch.arange(6.0).view(2, 3), "b.bias": torch.tensor([0.5]).bfloat16()}


def assert_is_state(found):
    torch.testing.assert_close(found, STATE, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("name", "saved"),
    [
        ("model.pt", STATE),
        ("deep/er/last.pth.tar", {"state_dict": STATE, "args": argparse.Namespace(out=PurePath())}),
        ("ckpt.pt", {"model": STATE, "optimizer": {}, "best_val_loss": torch.tensor(1.0)}),
    ],
)
@pytest.mark.parametrize("zipped", [True, False])
def test_checkpoints(tmp_path, name, saved, zipped):
    (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
    torch.save(saved if zipped else STATE, tmp_path / name, _use_new_zipfile_serialization=zipped)
    torch.save({"state": {}}, tmp_path / "optimizer.pt")
    assert_is_state(read_weights(tmp_path))


def test_shards_beside_the_trainers_checkpoints(tmp_path):
    shards = {name: f"model-{n}-of-2.safetensors" for n, name in enumerate(STATE, 1)}
    for name, shard in shards.items():
        save_file({name: STATE[name]}, tmp_path / shard)
    (tmp_path / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    (tmp_path / "training_args.bin").touch()
    (tmp_path / "checkpoint-5").mkdir()
    save_file({"old": torch.zeros(1)}, tmp_path / "checkpoint-5/model.safetensors")
    assert_is_state(read_weights(tmp_path))


def test_several_models_are_listed(tmp_path):
    for name in ("best.pt", "last.pt"):
        torch.save(STATE, tmp_path / name)
    with pytest.raises(InputError, match=r"file=: best\.pt, last\.pt"):
        read_weights(tmp_path)
    assert_is_state(read_weights(tmp_path / "last.pt"))


@pytest.mark.parametrize("name", ["notes.txt", "model.pt", "model.safetensors", "m.index.json"])
@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short", b"some text"])
def test_what_holds_no_weights_is_one_clear_error(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=tmp_path.name):
        read_weights(tmp_path)


def test_a_whole_pickled_model_is_refused(tmp_path):
    torch.save(torch.nn.Linear(1, 1), tmp_path / "model.pt")
    with pytest.raises(InputError, match=r"model\.pt"):
        read_weights(tmp_path)


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    class MakesFolder:
        def __reduce__(self):
            return os.makedirs, (str(tmp_path / "ran"),)

    torch.save({"model": STATE, "extra": MakesFolder()}, tmp_path / "model.pt")
    with pytest.raises(InputError, match="without running code"):
        read_weights(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_arrays_keep_their_type_where_numpy_has_it():
    kinds = [torch.bfloat16, torch.float16, torch.float64, torch.int64]
    arrays = [as_array(torch.full((1,), 3, dtype=kind)) for kind in kinds]
    assert [array.dtype.name for array in arrays] == ["float32", "float16", "float64", "int64"]
    assert all(array.tolist() == [3] for array in arrays)
