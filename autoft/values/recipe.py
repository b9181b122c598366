"""How a configuration becomes the script's command line."""

from dataclasses import dataclass, field

from autoft.values.space import Params


@dataclass(frozen=True)
class Recipe:
    """Learnt once per search and kept in the journal, so fields hold only what JSON can."""

    cwd: str  # the user's working folder
    program: list[str]  # [interpreter, script] for a .py file, else the command's words
    script_file: str | None = None  # absolute; the source file behind the command, where known
    notes: list[str] = field(default_factory=list)  # what was chosen, a line each for the plan
    score: str | None = None  # "last" or "best" where known beforehand
    metric: str | None = None  # the one name that the script's source gives to autoft.report
    seed_flag: str | None = None
    args: list[str] = field(default_factory=list)
    fixed: Params = field(default_factory=dict)
    switches: list[str] = field(default_factory=list)
    folder_flag: str | None = "checkpoint_dir"
    epochs_flag: str = "epochs"
    weights_flag: str = "model_path"

    def command(self, values: Params, folder: str) -> list[str]:
        words = [*self.program, *self.args]
        steer = {self.folder_flag: folder} if self.folder_flag else {}
        for name, value in {**self.fixed, **steer, **values}.items():
            if name in self.switches:
                words += [f"--{name}"] * value
            elif value is not None:
                words.append(f"--{name}={value}")
        return words

    def retrain(self, params: Params, output_dir: str) -> list[str]:
        """The command that trains a configuration from scratch, outside the output folder."""
        return self.command(params, f"{output_dir}_retrained")
