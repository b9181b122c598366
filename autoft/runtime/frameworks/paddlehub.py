"""PaddleHub 1.x: a script for `hub autofinetune` ends in `hub.report_final_result`."""

from __future__ import annotations

from typing import Any

from ..report import report_final_result


def _patch(module: Any) -> None:
    module.report_final_result = report_final_result  # its own fails outside `hub autofinetune`


PATCHES = {"paddlehub": _patch, "paddlehub.autofinetune.evaluator": _patch}
