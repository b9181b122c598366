"""Lightning, under both of its names."""

import re
from types import MappingProxyType

from autoft.frameworks.contract import Framework


class Lightning(Framework):
    name = "lightning"
    title = "Lightning"

    packages = ("lightning", "pytorch_lightning")
    library_folders = ("lightning",)
    imports_early = True
    # By this name it knows to start its own processes, and not to requeue the job.
    slurm_variables = MappingProxyType({"SLURM_JOB_NAME": "interactive"})

    parser_calls = re.compile(r"\w*CLI")
    resumes_optimizer = True

    logs_from_zero = re.compile(r"version_\d+")
    metric_suffixes = ("_epoch",)  # an epoch's mean
