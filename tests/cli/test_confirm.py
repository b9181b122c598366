import signal

import pytest
from support import PARAMS

SEEDED = """\
import argparse, os, random, time
parser = argparse.ArgumentParser()
parser.add_argument("--x", type=float)
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--model_path")
parser.add_argument("--checkpoint_dir")
args = parser.parse_args()
os.chdir(os.environ["TEST_SIGNALS"])
with open("controls" if "/controls/" in args.checkpoint_dir else "runs", "a") as file:
    print(args.seed, args.x, file=file)
if os.path.exists("hang") and len(open("runs").readlines()) == 9:
    os.rename("hang", "hung"); time.sleep(1000)
if os.path.exists("hang children") and args.model_path:
    open("hung", "w"); time.sleep(1000)
level = args.x + (float(open(args.model_path + "/weights").read()) if args.model_path else 0)
os.mkdir(args.checkpoint_dir)
with open(args.checkpoint_dir + "/weights", "w") as file:
    file.write(repr(level))
print(level + random.Random(f"{args.seed} {args.x}").gauss(0, 0.01))
"""


def searched(project, *words):
    project.write("params.yaml", PARAMS)
    project.write("train.py", SEEDED)
    project.run("--seed=0", *words, "--", "--seed", "7")


def runs(project):
    return [tuple(line.split()) for line in (project.signals / "runs").read_text().splitlines()]


def test_both_sides_run_on_the_same_fresh_seeds_and_it_resumes(project):
    searched(project, "--budget=5")
    model = (project.out / "best_model/weights").read_text()
    project.touch("hang")
    first = project.start("confirm", "out", "--seeds=4")
    project.wait_for("hung")
    first.send_signal(signal.SIGINT)
    assert "the same command" in first.communicate()[0] and first.returncode == 130
    assert "gain is real" in project.autoft("confirm", "out", "--seeds=4").stdout
    reruns = runs(project)[5:]
    seeds = {seed for seed, _ in reruns}
    assert len(reruns) == 9 and len(seeds) == 4 and "7" not in seeds
    assert set(reruns) == {(seed, x) for seed in seeds for x in ("0.1", model)}
    assert (project.out / "best_model/weights").read_text() == model
    assert len(project.rows()) == 5
    assert "gain is real" in project.autoft("status", "out").stdout
    assert "gain is real" in (project.out / "report.html").read_text()


def test_a_chain_is_replayed_on_fewer_seeds_after_an_interrupt_and_then_on_more(project):
    searched(project, "--evaluator=populationbased", "--popsize=2", "--round=2")
    project.touch("hang children")
    first = project.start("confirm", "out", "--seeds=3", "--workers=6")
    project.wait_for("hung")
    first.send_signal(signal.SIGINT)
    first.communicate()
    (project.signals / "hang children").unlink()
    assert project.autoft("confirm", "out", "--seeds=2").stdout.count("of the chain") == 2
    project.autoft("confirm", "out", "--seeds=3", "--workers=2")
    level = float((project.out / "best_model/weights").read_text())
    assert [found["winner"] for found in project.events("confirmed")] == [
        pytest.approx([level] * seeds, abs=0.05) for seeds in (2, 3)
    ]


def test_a_named_seed_flag_is_found_in_the_script_as_it_is_now(project):
    project.write("params.yaml", PARAMS)
    script = SEEDED.replace('"--seed"', '"--shuffle-state"').replace("s.seed", "s.shuffle_state")
    project.write("train.py", script.replace("{args.shuffle_state} ", ""))
    project.run("--seed=0", "--budget=3")
    line = "confirm", "out", "--seeds=2", "--seed_flag"
    assert "is tuned" in project.autoft(*line, "x", status=2).stderr
    project.autoft(*line, "shuffle_state")
    project.write("train.py", script)
    project.autoft(*line, "shuffle_state")
    before, after = project.events("confirmed")
    assert before["verdict"] == "seed ignored" and len(set(after["winner"])) == 2


@pytest.mark.parametrize(
    ("seeding", "said"),
    [("", "its own seed"), ("fix_seed = 7; random.seed(fix_seed)", "\nseed ")],
)
def test_a_script_with_a_parser_and_no_seed_flag(project, seeding, said):
    project.write("params.yaml", PARAMS)
    project.whole_script(f"""
        import argparse, random
        parser = argparse.ArgumentParser()
        parser.add_argument("--x", type=float)
        {seeding}
        print(parser.parse_args().x + random.gauss(0, 1e-4))
    """)
    project.run("--seed=0", "--n_trials=3")
    shown = project.autoft("confirm", "out", "--seeds=2").stdout
    assert said in shown and "gain is real" in shown
    assert len(set(project.events("confirmed")[0]["winner"])) == 2


def test_a_seed_flag_that_is_unknown_or_ignored(project):
    project.script()
    project.run("--budget=4", "--seed=0")
    assert "--seed_flag" in project.autoft("confirm", "out", status=2).stderr
    shown = project.autoft("confirm", "out", "--seeds=2", "--seed_flag", "--rng").stdout
    assert "ignored the seed" in shown and "rng" in project.launches()[-1]["flags"]
