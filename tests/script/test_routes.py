"""The ways into a script besides plain flags, and commands that would hide a tuned value."""

import pytest

from autoft.core.errors import InputError

REST = "'opts', nargs=argparse.REMAINDER"
KEYS = {"optim.lr": 1e-5, "lr": 0.5}


def test_environment_variables(bench):
    reads = "os.getenv('LR', '0.1'), os.environ['SIZE'], os.environ.get('AMP', '0')"
    bench.write("train.py", f"import json, os, sys\nprint(json.dumps([{reads}]))")
    params = {"lr": 0.5, "AMP": True}
    recipe = bench.detect(params, fixed={"SIZE": "a b"})
    assert bench.run(recipe, params) == ["0.5", "a b", "1"]
    assert bench.call(recipe.retrain(params, "out")) == ["0.5", "a b", "1"]
    with pytest.raises(InputError, match="autoft sets it"):
        bench.detect({"CUDA_VISIBLE_DEVICES": {"type": "choice", "values": [1], "via": "env"}})


@pytest.mark.parametrize(
    ("option", "body", "args", "words"),
    [
        ("'--cfg-options', dest='opts', nargs='+'", "", [], ["optim.lr=1.0e-05"]),
        ("'-o', '--opts', nargs='+'", "", ["-o", "a=1", "--n=1"], ["a=1", "optim.lr=1.0e-05"]),
        ("'--set', dest='opts', action='append'", "", ["--set=a=1"], ["a=1", "optim.lr=1.0e-05"]),
        ("'-x', nargs='*'", "args.opts = args.x", ["-x", "a=1"], ["a=1", "optim.lr=1.0e-05"]),
        (REST, "", ["a=1"], ["a=1", "optim.lr=1.0e-05"]),
        (REST, "", ["A.B", "1"], ["A.B", "1", "optim.lr", "1.0e-05"]),
        ("'opts', nargs='*'", "if 0: cfg.merge_from_list(args.opts)", [], ["optim.lr", "1.0e-05"]),
    ],
)
def test_config_overrides(bench, option, body, args, words):
    bench.argparse("'config'", "'--lr', type=float", "'--n'", "'--out_dir'", option, body=body)
    seen = bench.seen(KEYS, "c.yaml", *args)
    assert (seen["opts"], seen["lr"], seen["out_dir"]) == (words, 0.5, str(bench.model))


@pytest.mark.parametrize(("option", "args"), [(REST, ["x"]), ("'opts', nargs='*'", ["--", "x"])])
def test_flags_go_where_the_parser_still_takes_them(bench, option, args):
    bench.argparse("'--lr', type=float", "'--n'", "'--out_dir'", option)
    seen = bench.seen({"lr": 0.5}, *args, fixed={"n": "2"})
    assert seen == {"lr": 0.5, "n": "2", "out_dir": str(bench.model), "opts": ["x"]}


@pytest.mark.parametrize(
    "args",
    [
        ["-o", "optim.lr=1"],
        ["--opts=optim.lr=1"],
        ["-o", "optim.lr", "1"],
        ["--lr", "1"],
        ["-o", "optim={}"],
    ],
)
def test_a_word_that_overrides_a_tuned_key(bench, args):
    bench.argparse("'config'", "'--lr'", "'-o', '--opts', nargs='+'")
    bench.write("c.yaml", "optim: {lr: 1}")
    with pytest.raises(InputError, match=r"optim\.lr is tuned, but the command also sets"):
        bench.detect({"optim.lr": 2}, "c.yaml", *args, config_file="c.yaml")


@pytest.mark.parametrize(
    ("file", "text"), [("c.yaml", "optimizer: {lr: 1}"), ("c.py", "optimizer = dict(lr=1)")]
)
def test_an_override_is_checked_against_the_config(bench, file, text):
    bench.argparse("'config'", "'--opts', nargs='+'")
    bench.write(file, text)
    assert bench.seen({"lr": 2, "base.n": 3}, file)["opts"] == ["optimizer.lr=2", "base.n=3"]
    with pytest.raises(InputError, match=r"did you mean 'optimizer\.lr'"):
        bench.detect({"optimzer.lr": 2}, file)


def test_the_users_own_words_show_the_style(bench):
    bench.write("train.py", "import json, sys\nprint(json.dumps(sys.argv[1:]))")
    assert bench.seen({"lr": 0.5}, "train", "n=3") == ["train", "n=3", "lr=0.5"]


def test_a_choice_of_several_words(bench):
    bench.argparse("'--widths', type=int, nargs='+'", "'--tags', nargs='*'", "'--note'")
    seen = bench.seen({"widths": "50 60", "note": "a b"}, fixed={"tags": "c d"})
    assert seen == {"widths": [50, 60], "tags": ["c", "d"], "note": "a b"}


@pytest.mark.parametrize("use", ["", "if rest: print('ignoring', rest)"])
def test_a_flag_that_would_be_dropped(bench, use):
    head = "import argparse\np = argparse.ArgumentParser()\np.add_argument('--lr')\n"
    bench.write("train.py", f"{head}args, rest = p.parse_known_args()\n{use}")
    with pytest.raises(InputError, match="no option 'step_size'"):
        bench.detect({"step_size": 1})


def test_absl(bench):
    bench.write(
        "train.py",
        """
        import json
        from absl import app, flags
        flags.DEFINE_float("learning_rate", 0.1, "")
        flags.DEFINE_bool("amp", True, "")
        flags.DEFINE_list("sizes", ["1"], "")
        flags.DEFINE_multi_integer("steps", [1], "")
        flags.DEFINE_string("output_dir", None, "")
        names = "learning_rate", "amp", "sizes", "steps", "output_dir"
        app.run(lambda _: print(json.dumps([flags.FLAGS[name].value for name in names])))
        """,
    )
    params = {"learning_rate": 0.5, "amp": False, "sizes": ["a", "b"], "steps": [2, 3]}
    assert bench.seen(params) == [*params.values(), str(bench.model)]
    with pytest.raises(InputError, match="did you mean 'learning_rate'"):
        bench.detect({"lr": 1})


def test_a_script_that_reads_only_wandb_config(bench, monkeypatch):
    monkeypatch.setenv("WANDB_MODE", "disabled")
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    reads = "wandb.config.lr, wandb.config['net']['depth']"
    bench.write("train.py", f"import json, wandb\nwandb.init()\nprint(json.dumps([{reads}]))")
    assert bench.seen({"lr": 1e-5, "net.depth": 2}) == [1e-5, 2]
