"""The short form of benchmarks.habits."""

import pytest

from benchmarks.habits.judge import judge
from benchmarks.habits.scripts import make


@pytest.mark.parametrize("seed", range(20))
def test_a_script_of_ordinary_habits_gets_the_right_result(seed, tmp_path):
    project = make(seed)
    verdict, why = judge(project, tmp_path)
    may_ask = project.habits["shows"] == "unnamed sets"
    assert verdict == "right" or (may_ask and verdict == "refused"), (project.habits, why)
