"""With Slurm's variables alone. machine_tests/test_slurm.py runs a real one."""

SHELL = {
    "SLURM_JOB_ID": "7",
    "SLURM_JOB_NAME": "search",
    "SLURM_PTY_PORT": "1",
    "SLURM_PROCID": "0",
    "SLURM_NTASKS": "4",
    "SLURM_STEP_NUM_TASKS": "4",
    "SLURM_JOB_NODELIST": "node[1-2]",
    "SLURMD_NODENAME": "node1",
    "SLURM_JOB_END_TIME": "9999999999",
    "PMI_RANK": "0",
    "PMI_SIZE": "4",
}


def test_in_an_interactive_shell_a_trial_is_the_only_task_of_its_job(project):
    project.script()
    project.run("--budget=1", env=SHELL)
    env = project.launches()[0]["env"]
    names = ("JOB_ID", "PROCID", "LOCALID", "NTASKS", "STEP_NUM_TASKS", "JOB_NODELIST")
    assert [env[f"SLURM_{name}"] for name in names] == ["7", "0", "0", "1", "1", "node1"]
    assert "PMI_RANK" not in env
