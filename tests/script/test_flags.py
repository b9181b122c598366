"""Values reach each kind of parser as they were meant."""

import sys

import pytest

from autoft.core.errors import InputError

OUT = "'--output-dir'"
AWKWARD = ["a b; $(c)", "-5", "--x", 'it\'s "so"', "k=v,w", "${x}\\", "\\'", "010", "true", "é"]
ECHO = "import json, sys\nprint(json.dumps(sys.argv[1:]))"
FLAG = {"type": "flag"}


@pytest.mark.parametrize("style", [None, "--k v"])
def test_text_reaches_argparse_unchanged(bench, style):
    params = {f"t{at}": text for at, text in enumerate(AWKWARD)}
    bench.argparse(OUT, *(f"'--{name}'" for name in params))
    assert bench.seen(params, flag_style=style) == {**params, "output_dir": str(bench.model)}


@pytest.mark.parametrize(
    ("style", "words"),
    [
        (None, ["--n=3", "--checkpoint_dir=DIR", "--t=a b; $(c)", "--x=-5", "--amp"]),
        (
            "--k v",
            ["--n", "3", "--checkpoint_dir", "DIR", "--t", "a b; $(c)", "--x", "-5", "--amp"],
        ),
        ("k=v", ["n=3", "checkpoint_dir=DIR", "t=a b; $(c)", "x=-5", "amp=True"]),
    ],
)
def test_the_plain_contract_in_each_style(bench, style, words):
    bench.write("a dir/my train.py", ECHO)
    params = {"t": "a b; $(c)", "x": -5, "amp": FLAG}
    script = "a dir/my train.py"
    recipe = bench.detect(params, "first", script=script, fixed={"n": "3"}, flag_style=style)
    seen = bench.run(recipe, {**params, "amp": True})
    assert recipe.program == [sys.executable, script]
    assert [word.replace(str(bench.model), "DIR") for word in seen] == ["first", *words]


@pytest.mark.parametrize("value", [True, False])
def test_every_kind_of_boolean(bench, value):
    bench.argparse(
        OUT,
        "'--cast', type=bool, default=True",
        "'--amp', action='store_true'",
        "'--no-cuda', dest='cuda', action='store_false'",
        "'--no-shuffle', dest='shuffle', action='store_false'",
        "'--ema', action=argparse.BooleanOptionalAction, default=True",
        "'--pin', action='store_true', default=True",
        "'--no-pin', dest='pin', action='store_false'",
        "'--bit', type=int",
        "'--word', choices=['true', 'false']",
    )
    names = ["cast", "amp", "cuda", "no_shuffle", "ema", "pin", "bit", "word"]
    recipe = bench.detect({name: {"type": "bool"} for name in names})
    seen = bench.run(recipe, dict.fromkeys(names, value))
    assert [seen[name] for name in ("cast", "amp", "cuda", "ema", "pin")] == [value] * 5
    assert (seen["shuffle"], seen["bit"], seen["word"]) == (not value, value, str(value).lower())


def test_spellings_lists_and_whole_numbers(bench):
    bench.argparse(
        OUT,
        "'-b', '--batch-size', type=int",
        "'-lr', dest='rate', type=float",
        "'--sizes', nargs='+', type=float",
        "'--tag', action='append'",
        "'--steps', default='30,60'",
    )
    params = {"batch_size": 16.0, "rate": 1e-5, "sizes": [-1e-5, 2], "tag": ["a", "b"]}
    seen = bench.seen({**params, "steps": [1, 2]})
    assert seen == {**params, "steps": "1,2", "output_dir": str(bench.model)}


def test_fixed_values_find_their_flags(bench):
    bench.argparse(
        OUT, "'--lr'", "'--num-epochs'", "'--amp', action='store_true'", "'--b', type=bool"
    )
    seen = bench.seen({"lr": 1}, fixed={"num_epochs": "03", "amp": "true", "b": "False"})
    assert (seen["num_epochs"], seen["amp"], seen["b"]) == ("03", True, False)


@pytest.mark.parametrize(
    ("args", "fixed"),
    [
        (["--batch-size", "8"], {}),
        (["--batch_size=8"], {}),
        (["-b8"], {}),
        (["-b", "8"], {}),
        (["--batch", "8"], {}),
        ([], {"Batch-Size": "8"}),
    ],
)
def test_a_tuned_value_cannot_also_be_fixed(bench, args, fixed):
    bench.argparse(OUT, "'-b', '--batch-size'")
    with pytest.raises(InputError, match=r"^params.yaml:2: batch_size is tuned, but"):
        bench.detect({"batch_size": 16}, *args, fixed=fixed)


@pytest.mark.parametrize(("args", "fixed"), [(["--l-r", "1"], {}), ([], {"l-r": "1"})])
def test_nor_where_the_options_are_unknown(bench, args, fixed):
    bench.write("train.py", ECHO)
    with pytest.raises(InputError, match="l_r is tuned, but"):
        bench.detect({"l_r": 16}, *args, fixed=fixed)


@pytest.mark.parametrize(
    ("params", "message"),
    [
        ({"lerning_rate": 1}, "params.yaml:2: .* no option 'lerning_rate'.*'learning-rate'"),
        ({"n": {"type": "float", "greater_than": 1, "lower_than": 9}}, "takes whole numbers"),
        ({"opt": "adamm"}, "does not take 'adamm'; did you mean 'adam'"),
        ({"always": FLAG}, "no flag to turn it off"),
        ({"always": 3}, "takes no value"),
        ({"n": 1, "count": 2}, "params.yaml:3: count and n are the same option"),
        ({"output_dir": "x"}, "output_dir cannot be tuned"),
    ],
)
def test_values_that_the_script_would_refuse_or_ignore(bench, params, message):
    bench.argparse(
        OUT,
        "'--learning-rate'",
        "'-n', '--count', type=int",
        "'--opt', choices=['adam', 'sgd']",
        "'--always', action='store_true', default=True",
    )
    with pytest.raises(InputError, match=message):
        bench.detect(params)


def test_overrides_that_argparse_takes_as_positional_words(bench):
    bench.argparse("'--seed'", "'overrides', nargs='*'")
    seen = bench.seen({"optim.lr": 1e-5, "seed": 1}, flag_style="k=v")
    assert seen == {"seed": "1", "overrides": [f"checkpoint_dir={bench.model}", "optim.lr=1.0e-05"]}


def test_flags_go_on_their_side_of_a_subcommand(bench):
    bench.write(
        "train.py",
        """
        import argparse, json
        p = argparse.ArgumentParser()
        p.add_argument("--out_dir")
        commands = p.add_subparsers(required=True)
        commands.add_parser("test")
        commands.add_parser("train").add_argument("--lr", type=float)
        print(json.dumps(vars(p.parse_args())))
        """,
    )
    for args in ([], ["train"]):
        assert bench.seen({"lr": 0.5}, *args) == {"lr": 0.5, "out_dir": str(bench.model)}


def test_click(bench):
    bench.write(
        "train.py",
        """
        import click, json
        @click.group()
        def cli(): pass
        @cli.command()
        @click.option("--out-dir", type=click.Path(), required=True)
        @click.option("-b", type=int, default=4)
        @click.option("--learning-rate", default=0.1)
        @click.option("--shuffle/--keep-order", default=True)
        @click.option("--amp", is_flag=True)
        @click.option("--size", multiple=True, type=int)
        def train(**values): print(json.dumps(values))
        cli()
        """,
    )
    params = {"b": 8, "learning_rate": -1e-5, "shuffle": False, "amp": True, "size": [1, 2]}
    assert bench.seen(params) == {**params, "out_dir": str(bench.model)}


def test_typer(bench):
    bench.write(
        "train.py",
        """
        import json, pathlib, typer
        def main(data: str, lr: float = 1, augment: bool = True, save_dir: pathlib.Path = "o"):
            print(json.dumps([data, lr, augment, str(save_dir)]))
        typer.run(main)
        """,
    )
    assert bench.seen({"lr": 0.5, "augment": False}, "d") == ["d", 0.5, False, str(bench.model)]


def test_jsonargparse(bench):
    bench.write(
        "train.py",
        """
        import dataclasses, json, jsonargparse
        @dataclasses.dataclass
        class Model:
            lr: float = 0.1
            sizes: tuple[int, ...] = (4,)
            bias: bool = True
        def fit(checkpoint_dir: str, model: Model, out_dir: str = "out"):
            print(json.dumps([vars(model), checkpoint_dir, out_dir]))
        def test(): pass
        jsonargparse.auto_cli([fit, test])
        """,
    )
    seen = bench.seen({"lr": 1e-5, "model.sizes": [8, 8], "model.bias": False}, "start")
    assert seen == [{"lr": 1e-5, "sizes": [8, 8], "bias": False}, "start", str(bench.model)]


def test_a_key_that_no_flag_of_jsonargparse_reaches(bench):
    fit = "def fit(opt: dict = {'eps': 1, 'init_args': {'lr': 1}}, out_dir: str = 'o'): ..."
    bench.write("train.py", f"import jsonargparse\n{fit}\njsonargparse.auto_cli(fit)")
    with pytest.raises(InputError, match=r":3: .* no option 'opt\.init_args\.lr'"):
        bench.detect({"opt.eps": 2, "opt.init_args.lr": 2})


HYDRA = """
    import hydra, json
    from omegaconf import OmegaConf
    @hydra.main(version_base={}, config_path="conf", config_name="main")
    def main(cfg):
        {}
        print(json.dumps(OmegaConf.to_container(cfg, resolve=True)))
    main()
    """


def test_hydra(bench):
    bench.write("train.py", HYDRA.format(None, "pass"))
    bench.write("conf/opt/adam.yaml", "lr: 0.1")
    bench.write("conf/opt/sgd.yaml", "lr: 0.1\nmomentum: 0.9")
    bench.write(
        "conf/main.yaml",
        "defaults: [_self_, opt: adam]\nt: []\nn: 1\nout_dir: out\nckpt_dir: ${out_dir}/c",
    )
    before = bench.files()
    seen = bench.seen(
        {"opt.momentum": 0.5, "opt": "sgd", "lr": 1e-5, "t": AWKWARD}, fixed={"n": "a b"}
    )
    assert seen == {
        "opt": {"lr": 1e-5, "momentum": 0.5},
        "t": AWKWARD,
        "n": "a b",
        "out_dir": str(bench.model),
        "ckpt_dir": f"{bench.model}/c",
    }
    assert {name for name in bench.files() if not name.startswith("out put/")} == set(before)
    with pytest.raises(InputError, match=r"no option 'opt\.lrr'; did you mean 'opt\.lr'"):
        bench.detect({"opt.lrr": 1})
    with pytest.raises(InputError, match=r"Hydra refuses the arguments: .*'nn'"):
        bench.detect({"lr": 1}, "nn=2")


def test_hydra_that_changes_folder_saves_in_the_trials(bench):
    bench.write("train.py", HYDRA.format("'1.1'", "open('model.pt', 'w').close()"))
    bench.write("conf/main.yaml", "lr: 1")
    assert bench.seen({"lr": 2}) == {"lr": 2}
    assert (bench.model / "model.pt").exists()


def test_constants_that_an_executed_file_overrides(bench):
    bench.write(
        "override.py",
        """
        import ast, sys
        for key, _, text in (word[2:].partition("=") for word in sys.argv[1:]):
            value = text if isinstance(globals()[key], str) else ast.literal_eval(text)
            assert type(value) is type(globals()[key])
            globals()[key] = value
        """,
    )
    bench.write(
        "train.py",
        """
        import json
        out_dir = "out"
        dropout = 0.1
        bias = True
        exec(open("override.py").read())
        print(json.dumps([out_dir, dropout, bias]))
        """,
    )
    assert bench.seen({"dropout": 0, "bias": False}) == [str(bench.model), 0.0, False]
