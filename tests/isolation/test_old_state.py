"""A trial starts from the beginning, whatever an earlier run of the user's has left."""

import pytest
import torch

TWO = "--popsize=2", "--round=1", "--evaluator=fulltrail", "--metric=val_acc"
BY_EPOCH = """
    import glob
    found = sorted(glob.glob("ck/{pattern}"))
    done = int(open(found[-1]).read()) if found else 0
    for epoch in range(done + 1, 7):
        print(f"epoch {{epoch}}/6 val_acc {{x + done}}")
        os.makedirs(os.path.dirname(name := f"ck/{name}"), exist_ok=True)
        open(name, "w").write(str(epoch))
"""
FROM_WEIGHTS = """
    weight = float(open("net.pt").read())
    for epoch in (2, 4): print(f"epoch {epoch}/4 val_acc {x + weight}")
    open("net.pt", "w").write(str(x + weight))
"""


def gains(project):
    return [round(float(row["score"]) - float(row["x"]), 6) for row in project.rows()]


@pytest.mark.parametrize(
    ("pattern", "name", "shown"),
    [
        ("last.pt", "last.pt", "last.pt"),
        ("state.json", "state.json", "state.json"),
        ("epoch_*/net.pt", "epoch_{epoch}/net.pt", "epoch_*"),
    ],
)
def test_a_late_first_epoch_shows_an_old_state(project, pattern, name, shown):
    project.script(BY_EPOCH.format(pattern=pattern, name=name))
    for epoch in (2, 3):
        project.write(f"ck/{name.format(epoch=epoch)}", str(epoch))
    before = project.snapshot()
    summary = project.run(*TWO).stdout
    assert gains(project) == [0, 0] and project.snapshot() == before
    assert f"without your ck/{shown}" in " ".join(summary.split())


def test_a_loaded_optimizer_shows_the_state_of_a_run_that_had_ended(project):
    project.script("""
        import torch
        weight, done = torch.zeros(1, requires_grad=True), 0
        optimizer = torch.optim.Adam([weight])
        if os.path.exists("last.pt"):
            state, done = torch.load("last.pt"); optimizer.load_state_dict(state)
        for epoch in range(done, 1):
            weight.sum().backward(); optimizer.step()
        print("val_acc", x + done)
    """)
    optimizer = torch.optim.Adam([weight := torch.zeros(1, requires_grad=True)])
    weight.sum().backward(), optimizer.step()
    torch.save((optimizer.state_dict(), 1), project.path / "last.pt")
    project.run("--budget=1", "--metric=val_acc")
    assert gains(project) == [0]


def test_weights_that_may_be_either_get_a_question(project):
    project.script(FROM_WEIGHTS)
    project.write("net.pt", "5")
    assert "--starts_from net.pt" in project.run(*TWO, status=2).stderr
    project.autoft("resume", "out", "--starts_from=net.pt")
    assert gains(project) == [5, 5] and (project.path / "net.pt").read_text() == "5"


def test_starting_weights_that_are_not_saved_over_are_simply_read(project):
    project.script(FROM_WEIGHTS.replace('net.pt", "w', 'net2.pt", "w'))
    project.write("net.pt", "5")
    project.run(*TWO)
    assert gains(project) == [5, 5]


def test_old_states_under_any_names_are_hidden_and_the_backbone_is_not(project):
    project.script("""
        import glob
        base = float(open("ck/base.bin").read()) if os.path.exists("ck/base.bin") else 0
        done = int(open(max(glob.glob("ck/*.pt"))).read()) if glob.glob("ck/*.pt") else 0
        for epoch in range(done + 1, 7): print(f"epoch {epoch}/6 val_acc {x + base + done}")
        open("ck/final.pt", "w").write("6")
    """)
    for name, text in {"base.bin": "10", "crashed.pt": "3", "interrupted.pt": "3"}.items():
        project.write(f"ck/{name}", text)
    project.run(*TWO)
    assert gains(project) == [10, 10]


@pytest.mark.parametrize("name", ["stage1.pt", "labels.json"])
def test_a_warm_up_before_the_first_validation_hides_no_input(project, name):
    project.script(f"""
        is_read = "json" in "{name}" or os.path.exists("{name}")
        given = float(open("{name}").read()) if is_read else 0
        open("{name}".replace("1", "2"), "w").write("7")
        for epoch in (3, 4, 5): print(f"epoch {{epoch}}/5 val_acc {{x + given}}")
    """)
    project.write(name, "5")
    assert "without your" not in project.run(*TWO).stdout
    assert gains(project) == [5, 5] and len(project.launches()) == 4


def test_an_old_best_score_that_no_trial_beats(project):
    project.script("""
        best = float(open("best.pt").read()) if os.path.exists("best.pt") else 0
        if x > best: open("best.pt", "w").write(str(best := x))
        print("val_acc", best)
    """)
    project.write("best.pt", "5")
    project.run(*TWO)
    assert gains(project) == [0, 0]
