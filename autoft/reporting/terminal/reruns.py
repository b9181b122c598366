"""What `autoft confirm` prints."""

import sys
from collections.abc import Sequence

from autoft.core import events
from autoft.core.record import Record
from autoft.reporting import formatting
from autoft.reporting.account.gain import gain
from autoft.reporting.account.whole import account_of
from autoft.reporting.terminal import ending
from autoft.reporting.terminal.screen import Screen


class RerunLines:
    def __init__(self, plain: bool) -> None:
        self._plain, self._screen = plain, Screen(sys.stdout, plain)

    def nothing_to_confirm(self) -> None:
        self._say("The winner is your starting values, so there is no gain to confirm.")

    def begin(self, leaders: list[int], links: int, seeds: int, remarks: Sequence[str]) -> None:
        self._sides = (
            ["start", "winner"]
            if len(leaders) == 1
            else ["start", *(f"trial {n}" for n in leaders)]
        )
        which = f"trial{'s' * (len(leaders) > 1)} {', '.join(map(str, leaders))}"
        chain = f" (a chain of {links} trainings)" if links > 1 else ""
        heading = f"Training {which}{chain} and your starting values on {seeds} fresh seeds"
        self._screen.print([[(heading, "bold")]])
        self._say(*remarks)

    def update(self, record: Record, new_events: list[events.Event]) -> None:
        for event in new_events:
            if isinstance(event, events.Ended):
                trial = record.history.trials[event.trial]
                side = self._sides[int(trial.notes["run"]) % len(self._sides)]
                outcome = event.reason if event.score is None else formatting.number(event.score)
                link = len(record.history.chain(trial))
                step = f"  (training {link} of the chain)" if link > 1 else ""
                side = side.ljust(max(map(len, self._sides)))
                seed = "its own seed" if record.recipe.is_unseeded else f"seed {trial.seed:<10}"
                self._say(f"{seed}  {side}  {formatting.safe(record, outcome)}{step}")

    def cut_short(self) -> None:
        self._say("Cut short. To go on, give the same command again.")

    def end(self, searched: Record, reruns: Record, shown: str) -> None:
        found = gain(searched)
        self._say("", found.sentence, *found.evidence, *filter(None, [found.verdict]))
        error = ending.failure(reruns, account_of(reruns), shown)
        Screen(sys.stderr, self._plain).print(list(error))

    def _say(self, *lines: str) -> None:
        self._screen.print([[formatting.printable(line)] for line in lines])
