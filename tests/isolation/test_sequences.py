"""Random file operations give what they give in a full copy, and change nothing of the user's."""

import pytest

from benchmarks.file_operations import judge, make_steps


@pytest.mark.parametrize("seed", [*range(40), 11530, 11871, 12736])
def test_under_the_guard(seed, tmp_path):
    assert judge(make_steps(seed), tmp_path) == "right"


@pytest.mark.parametrize("seed", range(20))
def test_with_no_guard(seed, tmp_path):
    steps = make_steps(seed)
    assert judge(steps, tmp_path / "all", guarded=False) in ("right", "refused")
    in_python = [step for step in steps if step[0] == "python"]
    assert judge(in_python, tmp_path / "python", guarded=False) == "right"
