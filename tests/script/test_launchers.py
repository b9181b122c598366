import shlex
import sys

import pytest

from autoft.script.distributed import port_words
from autoft.script.program import find_program


@pytest.mark.parametrize(
    ("before", "added"),
    [
        ("torchrun --nproc_per_node 2", "--master_port=7"),
        ("torchrun --rdzv_endpoint=localhost:29400", "--rdzv_endpoint=localhost:7"),
        ("python -m torch.distributed.run --rdzv-backend c10d", "--rdzv_endpoint=localhost:7"),
        ("ds", "--master_port=7"),
        ("accelerate-launch", "--main_process_port=7"),
        ("conda run -n deepspeed python", ""),
        ("conda run -p /envs/accelerate torchrun", "--master_port=7"),
        ("uv run --with deepspeed", ""),
    ],
)
def test_each_launcher_gets_the_trials_port(before, added):
    assert port_words(before.split(), "7") == added.split()


def test_conda_run_passes_output_on_and_its_environment_is_no_launcher(bench):
    bench.write("train.py", "")
    bench.write("conda", "").chmod(0o755)
    program = find_program("./conda run -n deepspeed python train.py", None)
    assert shlex.join(program.python) == "./conda run --no-capture-output -n deepspeed python"
    assert program.words == [*program.python, "train.py"]


def test_uv_run_is_probed_with_the_scripts_inline_dependencies(bench):
    script = bench.write("train.py", '# /// script\n# dependencies = ["click"]\n# ///\n')
    bench.write("uv", "").chmod(0o755)
    assert f"--with-requirements={script}" in find_program("./uv run train.py", None).python
    assert find_program("./uv run python train.py", None).python == ["./uv", "run", "python"]


def test_deepspeeds_launcher_gets_numbers_and_its_ranks_the_uuids(project):
    project.script("save(gpu); print(x)")
    project.write(
        "site/deepspeed/launcher/runner.py",
        """
        import os, subprocess, sys
        def main():  # stands in for the real one, which reads the variable in this way
            numbers = [int(word) for word in os.environ.pop("CUDA_VISIBLE_DEVICES").split(",")]
            env = {**os.environ, "CUDA_VISIBLE_DEVICES": ",".join(map(str, numbers))}
            subprocess.run([sys.executable, *sys.argv[2:]], env=env, check=True)
        """,
    )
    launcher = f"#!{sys.executable}\nfrom deepspeed.launcher.runner import main\nmain()"
    project.write("ds", launcher).chmod(0o755)
    env = {"PYTHONPATH": str(project.path / "site"), "CUDA_VISIBLE_DEVICES": "GPU-aa,GPU-bb"}
    project.autoft("run", "./ds train.py", "--output_dir=out", "--budget=1", "--gpu=1", env=env)
    assert (project.out / "best_model/weights").read_text() == "GPU-bb"
