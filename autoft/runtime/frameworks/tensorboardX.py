"""tensorboardX: its writer is the same as PyTorch's."""

from .torch import patch_summary_writer

PATCHES = {"tensorboardX.writer": patch_summary_writer}
