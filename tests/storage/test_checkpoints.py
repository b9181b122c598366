import os

from autoft.storage import checkpoints


def test_links_to_a_cache_become_real_files(tmp_path):
    model, cache = tmp_path / "out/trials/0000/model", tmp_path / "cache"
    model.mkdir(parents=True)
    (cache / "shards").mkdir(parents=True)
    (cache / "shards/a").write_text("A")
    (model / "relative").symlink_to("../../../../cache/shards/a")
    (model / "shards").symlink_to(cache / "shards")
    (model / "dangling").symlink_to("nowhere")
    (model / "loop").symlink_to("..")
    os.mkfifo(model / "pipe")
    checkpoints.publish(model, tmp_path / "out")
    checkpoints.remove(model, tmp_path / "out")
    best = tmp_path / "out/best_model"
    assert sorted(str(p.relative_to(best)) for p in best.rglob("*")) == [
        "relative",
        "shards",
        "shards/a",
    ]
    assert not any(path.is_symlink() for path in best.rglob("*"))
    assert (best / "relative").read_text() == (cache / "shards/a").read_text() == "A"
    assert not model.exists()


def test_nothing_is_removed_through_a_link(tmp_path):
    out, theirs = tmp_path / "out", tmp_path / "theirs"
    (theirs / "model").mkdir(parents=True)
    (theirs / "model/weights").touch()
    out.mkdir()
    (out / "trial").symlink_to(theirs)
    checkpoints.remove(out / "trial/model", out)
    checkpoints.remove(out / "trial", out)
    assert (theirs / "model/weights").exists()
    assert not list(out.iterdir())
