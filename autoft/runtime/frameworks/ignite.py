"""Under Slurm, Ignite makes its port from the job's id, which all trials of a node share."""

from __future__ import annotations

import os
from typing import Any

from ..patching import wrap


def _use_own_port(variables: dict[str, Any], *_: Any, **__: Any) -> None:
    variables["MASTER_PORT"] = int(os.environ["MASTER_PORT"])


def patch_slurm(module: Any) -> None:
    wrap(module, "_setup_ddp_vars_from_slurm_env", after=_use_own_port)


PATCHES = {"ignite.distributed.comp_models.native": patch_slurm}
