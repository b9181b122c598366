import os
import pty
import re
import subprocess
import sys

import pytest
from reporting.searches import LR, Scripted, typical

from autoft.core import events
from autoft.core.space import Param
from autoft.reporting import formatting
from autoft.reporting.account import spending
from autoft.reporting.account.gain import gain
from autoft.reporting.terminal.live import Terminal
from autoft.reporting.terminal.panel import panel, progress
from autoft.reporting.terminal.screen import unstyled
from autoft.search.policy import RERUN
from autoft.storage import journal

HOSTILE = "[red]x[/red] \x1b]0;title\x07\x1b[2J\x9b"
REPLAY = """
import sys
from pathlib import Path
from autoft.search.policy import RERUN
from autoft.storage.journal import read_events
from autoft.core.record import Record
from autoft.reporting.terminal.live import Terminal
opened, session, *rest = read_events(Path(sys.argv[1]))
record, terminal = Record(opened, session), Terminal("out", plain="plain" in sys.argv)
terminal.begin(record)
for event in rest:
    record.apply(event)
    terminal.update(record, [event], record.elapsed)
terminal.end(record)
sys.exit(3 if "rich" in sys.modules else 0)
"""


def replay(search, folder, *words, stdout, **env):
    journal.create(folder, search.events)
    env = {**os.environ, "TERM": "xterm-256color", "NO_COLOR": "", **env}
    argv = [sys.executable, "-c", REPLAY, folder, *words]
    return subprocess.Popen(argv, stdout=stdout, stderr=subprocess.PIPE, env=env)


def on_a_terminal(search, folder, *words, **env):
    ours, theirs = pty.openpty()
    with (
        replay(search, folder, *words, stdout=theirs, **env) as process,
        open(ours, "rb", 0) as tty,
    ):
        os.close(theirs)
        seen = b""
        with pytest.raises(OSError):  # how a terminal ends
            while True:
                seen += tty.read(65536)
        assert process.stderr.read() == b""
    return seen.decode()


def told(search, capsys):
    Terminal("my out", plain=False).end(search.record)
    return capsys.readouterr()


def hostile():
    search = Scripted(
        [Param("name", "choice", HOSTILE, values=[HOSTILE, "größe"])], notes=[HOSTILE]
    )
    search.finish(0.5, curve=[0.1, 0.5])
    search.fail(output=HOSTILE, params={"name": "größe"})
    return search.close()


def test_a_terminal_gets_the_live_panel_and_text_stays_text(tmp_path):
    seen = on_a_terminal(hostile(), tmp_path)
    assert "━" in seen and "▁█" in seen and "\x1b[36m" in seen
    assert r"name=[red]x[/red] \x1b]0;title\x07\x1b[2J\x9b" in seen
    assert not any(code in seen for code in ("\x1b]", "\x1b[2J", "\x07", "\x9b"))
    assert seen.rfind("\x1b[?25h") > seen.rfind("\x1b[?25l")  # the cursor shows


def test_no_color(tmp_path):
    seen = on_a_terminal(hostile(), tmp_path, NO_COLOR="1")
    assert "━" in seen and not re.search(r"\x1b\[(\d+;)*3\d", seen)


@pytest.mark.parametrize(("words", "env"), [(["plain"], {}), ([], {"TERM": "dumb"})])
def test_plain_on_a_terminal(tmp_path, words, env):
    seen = on_a_terminal(hostile(), tmp_path, *words, **env)
    assert "Best accuracy" in seen and "\x1b" not in seen


def test_a_pipe_gets_plain_lines_in_any_encoding_without_rich(tmp_path):
    env = {"PYTHONIOENCODING": "ascii", "FORCE_COLOR": "1"}
    with replay(hostile(), tmp_path, stdout=subprocess.PIPE, **env) as process:
        out, _ = process.communicate()
    assert process.returncode == 0
    assert b"\x1b" not in out and rb"name=gr\xf6\xdfe" in out


@pytest.mark.parametrize("opener", [os.pipe, pty.openpty])
def test_a_reader_that_has_gone_ends_nothing(tmp_path, opener):
    reader, writer = opener()
    with replay(typical(150 if opener is os.pipe else 12), tmp_path, stdout=writer) as process:
        os.close(writer)
        if opener is pty.openpty:
            os.read(reader, 1)
        os.close(reader)
        assert process.stderr.read() == b""
    assert process.returncode == (0 if opener is os.pipe else 3)


def test_the_plan_and_a_line_for_each_result(capsys):
    search, terminal = typical(12, budget="90m", notes=["flags as --k=v"]), Terminal("out", False)
    search.emit(events.Retired(1, "it fails"), search.events[1])
    terminal.begin(search.record)
    terminal.update(search.record, search.events, 0.0)
    out = capsys.readouterr().out
    for expected in (
        "1e-5 to 0.1, log",
        "8 to 128, linear, step 8",
        "when optimizer is sgd",
        "accuracy, higher is better",
        "gp + earlystop, seed 7",
        "1h 30m of wall time",
        "2 on GPU 0, GPU 1",
        "flags as --k=v",
        "Resumed  9 finished, 2 stopped, 1 failed; the best is 0.93406 (trial 8)",
        "GPU 1 takes no more trials: it fails",
    ):
        assert expected in out
    assert re.findall(r"(?m)^trial (\d+)", out) == [str(number) for number in range(12)]


@pytest.mark.parametrize(("name", "said"), [(LR.name, "trying 1 good"), ("other", "no good")])
def test_the_plan_says_what_a_warm_start_brings(capsys, name, said):
    record = Scripted().record
    record.opened.earlier.append([({name: 0.05}, 1.0)])
    Terminal("out", plain=True).begin(record)
    assert said in capsys.readouterr().out


@pytest.mark.parametrize(("workers", "height"), [(2, 40), (2, 22), (8, 22), (64, 22)])
def test_the_panel_fits_80_columns_with_12_parameters(workers, height):
    params = [Param(f"hyperparameter_{n}", "float", 1.23e-5, 1e-6, 1.0) for n in range(12)]
    search = Scripted(params, slots=workers, ranks=workers, budget="24h")
    for score in (-0.000123456, 0.5, 0.6):
        search.finish(score)
    search.fail("out of memory", "CUDA error")
    for slot_id in range(workers):
        search.start(curve=[-1e-9 * n / 7 for n in range(200)], slot_id=slot_id, total=400)
    lines = [unstyled(line) for line in panel(search.record, "out", 50_000, True, 80, height)]
    assert max(map(len, lines)) <= 80 and len(lines) <= height
    text = "\n".join(lines)
    assert all(
        part in text for part in ("left", "50%", "Gain: 0.6001 better", "out of memory", "GPU 1")
    )
    if height == 40:
        assert text.count("hyperparameter_11=1.23e-5") == 5


def test_the_summary_of_a_loss(capsys):
    search = Scripted((LR,), metric="loss", mode="min", args=["a b; $(c)", "\t"])
    search.finish(2.0, curve=[3, 2.0])
    search.finish(1.5, {"lr": 0.1 + 0.2})
    out, err = told(search.close(), capsys)
    assert "Best loss: 1.5 (trial 1; lower is better)\nGain: 0.5 better than your" in out
    assert "The gain may be noise. To check it, run: autoft confirm 'my out'" in out
    assert "my out/best_model" in out and "only once" not in out and err == ""
    echo = ["bash", "-c", f"printf '%s\\0' {out.splitlines()[-1]}"]
    pasted = subprocess.run(echo, capture_output=True, text=True).stdout.split("\0")[:-1]
    assert pasted == search.record.recipe.retrain({"lr": 0.1 + 0.2}, "my out")
    assert "a b; $(c)" in pasted


def test_words_for_the_command_prompt_of_windows():
    words = [r"C:\out", "my out", "a&b", "[1,2]", ""]
    assert " ".join(map(formatting.cmd_word, words)) == r'C:\out "my out" "a&b" "[1,2]" ""'


def test_an_overdue_trial_gets_no_estimate():
    search = Scripted(slots=1, budget="2")
    search.finish(0.5)
    trial = search.start({"lr": 0.01})
    assert (progress(search.record, trial, 15), spending.time_left(search.record, 15)) == (0.5, 5)
    assert (progress(search.record, trial, 99), spending.time_left(search.record, 99)) == (
        None,
        None,
    )


def test_the_summary_owns_up(capsys):
    search = Scripted(metric=None)
    search.fail()
    search.finish(0.5, saved=False)
    out, _ = told(search.close(events.INTERRUPTED), capsys)
    assert "Your starting values failed, so the gain is unknown." in out
    assert "The winner saved no model" in out and "my out/best_model" not in out
    assert "name it with --metric" in out
    assert "interrupted. To continue, run: autoft resume 'my out'" in out


def test_the_summary_tells_of_a_chain(capsys):
    search = Scripted(evaluator="populationbased")
    for score, parent in [(0.1, None), (0.2, None), (0.3, 1), (0.4, 2)]:
        search.finish(score, parent=parent)
    out, _ = told(search.close(events.SPACE_USED_UP), capsys)
    assert "a chain of 3 settings (trials 1 > 2 > 3)" in out and "parent column" in out
    assert "Gain: 0.3 better than your starting values (0.1). This compares 3 epochs with 1." in out
    assert "Retrain the winner" not in out and "space is used up" in out


def test_with_nothing_finished_the_scripts_error_goes_to_stderr(capsys):
    search = Scripted()
    search.fail("exit status 2", "Traceback\n\x1b[31mKeyError\x1b[0m: 'label'")
    search.fail()
    out, err = told(search.close(events.ALL_FAILING), capsys)
    assert "Best" not in out
    assert err == (
        "No trial finished. Trial 0 failed: exit status 2\n"
        "  | Traceback\n  | KeyError: 'label'\n"
        "Its whole output is in my out/trials/0000/log.txt\n"
        "\nOther failures\n  - Trial 1: exit status 1\n    Log: my out/trials/0001/log.txt\n"
    )


def test_a_stop_has_its_figures_and_a_rerun_names_it(capsys):
    search = Scripted()
    search.finish(0.9, curve=[0.5, 0.8, 0.9])
    search.stop([0.4, 0.6], {"lr": 0.01}, "its chance to win is 3%")
    search.stop([0.3], {"lr": 0.02}, spending.OUT_OF_TIME)
    search.stop([0.4, 0.81], {"lr": 0.03}, "its chance to win is 4%")
    search.stop([0.5, 0.1], {"lr": 0.04}, "its chance to win is 5%")
    search.end(search.start({"lr": 0.01}, [0.4, 0.6, 0.95], notes={RERUN: 1}), "finished", 0.95)
    Terminal("out", plain=True).update(search.record, search.events, 0.0)
    _, behind, late, ahead, collapsed, rerun = capsys.readouterr().out.splitlines()
    assert "at 0.6 after 2 reports, where trial 0, the best so far, had 0.8: its chance" in behind
    assert "ahead of trial 0 (0.8) at that point, but not in the forecast: its chance" in ahead
    assert collapsed.endswith("(at 0.1 after 2 reports: it diverged)")
    assert "a full training of stopped trial 1" in rerun
    assert late.endswith(f"(at 0.3 after 1 report: {spending.OUT_OF_TIME})")


def test_time_used_saved_and_left():
    search = Scripted(budget="10")
    search.finish(0.5, curve=[0.5] * 10)
    search.stop([0.1], {"lr": 0.1})
    search.stop([0.1, 0.2], {"lr": 0.01})
    search.end(search.start({"lr": 0.02}, [0.1]), "stopped", reason=spending.OUT_OF_TIME)
    assert (spending.time_used(search.record), spending.time_saved(search.record)) == (140, 90 + 80)
    search.finish(0.6, {"lr": 0.01}, [0.6] * 10)  # a second chance: its stop only cost time
    assert spending.time_saved(search.record) == 90 - 20
    assert spending.time_left(search.record, 140) == pytest.approx((1000 - 240) / 2)


@pytest.mark.parametrize(
    ("verdict", "words"),
    [
        ("better", "gain is real"),
        ("worse", "not real"),
        ("noise", "within the noise"),
        ("seed ignored", "ignored the seed"),
        ("too few", "Too few"),
    ],
)
def test_the_verdict_is_about_the_current_winner(verdict, words):
    search = Scripted()
    search.finish(0.5)
    search.finish(0.8)
    scores = [0.7, 0.8, None], [0.5, 0.6, 0.5]
    search.emit(events.Confirmed(1, [1, 2, 3], *scores, verdict, 0.75, 0.55, 0.2, [-0.1, 0.5]))
    found = gain(search.record)
    assert found.sentence == (
        "Gain: 0.2 better than your starting values, on average over the 2 of 3 fresh seeds "
        "where both finished (95% interval: 0.1 worse to 0.5 better)."
    )
    assert "0.75 for the winner, 0.55 for your" in found.evidence[0]
    assert words in found.verdict and not found.unchecked
    search.finish(0.9)
    found = gain(search.record)
    assert (found.figure, found.unchecked, found.evidence) == ("0.4 better", True, ())
