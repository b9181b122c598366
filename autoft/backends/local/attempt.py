"""One launch of the script, from its empty folder to its result."""

import errno
import os
import shlex
import shutil
import stat
import threading
import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import IO, Literal

from autoft import script
from autoft.backends.local import activity, failures
from autoft.backends.local.launcher import Launcher
from autoft.core.errors import AutoftError
from autoft.core.job import (
    Exited,
    Halt,
    Job,
    Launched,
    Message,
    Quiet,
    Read,
    Reading,
    TrialSettings,
)
from autoft.core.trial import EVAL, NOT_AS_GIVEN, TIMEOUT, TRAIN
from autoft.isolation.old_state import Inquiry, Reads
from autoft.isolation.workdir import WorkDir
from autoft.metrics import Observer, read_under_twin
from autoft.metrics.events import TraceEvent
from autoft.processes.forks import Fork
from autoft.processes.supervisor import ENDING_SIGNALS, STOPPED
from autoft.processes.tree import Tree
from autoft.storage import checkpoints, privacy
from autoft.storage.atomic import OWNER_ONLY

LOG = "log.txt"
POLL_SECONDS = 0.1  # for score files, which give no notice on a network disk
ALL_READINGS = 1000  # past this many, a curve is thinned to one reading in each 1% of its length
SHUTDOWN_SECONDS = 1.0
QUESTION_SECONDS = 10.0  # how often a trial is checked for a doubt about its score
# How long an early stop waits for a script to end by itself:
UNSURE_SECONDS = 0.25  # if nothing shows whether it trains on
CLOSING_SECONDS, CLOSING_SHARE = 10.0, 0.25  # if it has stopped training; or this share of its time
_CLOCK_SECONDS = 60.0  # by which a network disk's clock may lag behind ours
_SHUTDOWN = {128 + number for number in ENDING_SIGNALS}


class Attempt:
    """Runs on its own threads, and always ends by posting `Exited`."""

    def __init__(
        self,
        job: Job,
        settings: TrialSettings,
        launcher: Launcher,
        variables: Mapping[str, str],
        send: Callable[[Message], None],
    ) -> None:
        self._job, self._settings, self._launcher = job, settings, launcher
        self._variables, self._send = variables, send
        self._folder = settings.folder / job.folder
        self._began = time.monotonic()
        self._tree: Tree | Fork | None = None
        self._stopped, self._gone = threading.Event(), threading.Event()
        self._stop_asked_at: float | None = None
        self._timed_out = self._broken = self._restarts = False
        self._reading = threading.Lock()  # the reader, the log and the counts below
        self._seen = self._posted = 0
        self._first_score_at: float | None = None
        self._held_back: Read | None = None
        self._inquiry = Inquiry(launcher.project.findings)
        self._copied: set[str] = set()
        self._activity = activity.Activity()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    def stop(self, at_once: bool = True) -> None:
        """Otherwise the stop waits to see that the script trains on, and is not about to end."""
        if not at_once:
            self._stop_asked_at = self._seconds
            if self._tree:
                self._stop_if_due()
            return
        self._stopped.set()
        if self._tree:
            self._tree.stop()

    @property
    def steps(self) -> tuple[str, int]:
        """The job's folder, and its training steps so far."""
        return self._job.folder, self._reader.trace.steps if self._tree else 0

    @property
    def _seconds(self) -> float:
        """Without the imports that no later trial pays for, or a budget would seem too short."""
        shared = self._tree.waited if isinstance(self._tree, Fork) else 0.0
        return time.monotonic() - self._began - shared

    def _run(self) -> None:
        try:
            while (result := self._train()) is None:
                self._tree, self._stop_asked_at, self._restarts = None, None, True
                self._seen = self._posted = 0
                self._first_score_at = self._held_back = None
                self._gone.clear()
        except Exception as error:
            self._break(error)
            if self._tree:
                self._tree.wait()
            result = None
        if self._broken or result is None:  # autoft's trouble, not the trial's
            result = Exited(self._job.folder, self._seconds, stopped=True)
        self._send(result)

    def _break(self, error: Exception) -> None:
        self._broken = True
        self._send(Halt(error))
        self.stop()

    def _train(self) -> Exited | None:
        """None if it went on from an old state of the user's, and must start again without that."""
        job, settings = self._job, self._settings
        if job.parent_model and not (parent := settings.folder / job.parent_model).exists():
            raise AutoftError(f"trial {job.trial} continues {parent}, which is missing")
        checkpoints.remove(self._folder, within=settings.folder)
        for folder in [*reversed(Path(job.folder).parents[:-1]), Path(job.folder)]:
            (settings.folder / folder).mkdir(exist_ok=True)  # not the output folder, if it is gone
        usual_mode = self._folder.stat().st_mode
        privacy.set_mode(self._folder, stat.S_IRWXU)  # until it has been checked for secrets
        work = self._launcher.next_workdir()
        work.hide(hidden := self._inquiry.next_launch())
        (self._folder / LOG).touch(OWNER_ONLY)
        with (self._folder / LOG).open("wb") as self._log:
            launch = script.prepare(
                settings.recipe, job, settings.folder, work, self._variables["MASTER_PORT"]
            )
            self._launched_at = time.time() - _CLOCK_SECONDS
            argv = list(map(work.as_user_sees, launch.argv))
            self._reads = Reads(settings.recipe.cwd, settings.starts_from, argv, work.original)
            self._observer = Observer(job, settings.recipe, self._folder, self._log, self._note)
            self._reader = self._observer.reader
            mask = settings.masker([*launch.argv, settings.recipe.config_text])
            self._log.write(os.fsencode(f"$ {shlex.join(map(mask, launch.argv))}\n"))
            self._log.flush()
            variables = {**launch.variables, **self._observer.variables(), **self._variables}
            self._send(Launched(job.folder, launch.argv))
            tree = self._tree = self._launcher.launch(launch, work, variables)
            if self._stopped.is_set():
                tree.stop()
            helpers = [
                self._beside(lambda: self._pump("stdout", tree.stdout)),
                self._beside(self._watch),
                self._beside(lambda: self._report_quiet(tree)),
            ]
            if stderr := tree.stderr:
                helpers.append(self._beside(lambda: self._pump("stderr", stderr)))
            status = tree.wait()
            seconds = self._seconds
            self._gone.set()
            for helper in helpers:
                helper.join()
        if self._must_start_again(None if self._stopped.is_set() else status):
            work.remove()
            return Exited(job.folder, seconds, stopped=True) if self._stopped.is_set() else None
        result = self._result(status, seconds, work)
        if hidden and result.observed:
            names = [os.path.relpath(path, settings.recipe.cwd) for path in sorted(hidden)]
            result = replace(result, observed=replace(result.observed, old_state=names))
        privacy.hide_secrets(self._folder, mask)
        privacy.set_mode(self._folder, usual_mode)
        if job.command == EVAL and (self._folder.parent / LOG).exists():
            with (
                (self._folder.parent / LOG).open("ab") as whole,
                (self._folder / LOG).open("rb") as own,
            ):
                shutil.copyfileobj(own, whole)
        return replace(result, output=work.as_user_sees(result.output))

    def _note(self, event: TraceEvent) -> None:
        self._reads.apply(event)
        if event["event"] == "copy":
            self._copied.add(event["path"])

    def _must_start_again(self, status: int | None) -> bool:
        if self._broken or self._job.parent_model:  # that one is meant to go on
            return False
        with self._reading:
            return self._inquiry.must_start_again(self._reads, status)

    def _result(self, status: int, seconds: float, work: WorkDir) -> Exited:
        if status == 0 and self._reader.trace.terminated:  # so it has not trained to its end
            status = STOPPED
        if status in _SHUTDOWN:  # a batch system signals all at once: give autoft time to hear it
            self._stopped.wait(SHUTDOWN_SECONDS)
        outcome, observed = self._observer.finish(completed=status == 0)
        is_useless = self._observer.has_nothing_to_tune
        if self._job.command != TRAIN and status == 0 and outcome.score is None:
            log = self._folder / LOG
            outcome = (
                read_under_twin(self._job, self._settings.recipe, self._folder, log) or outcome
            )
        asks = observed.question and self._job.needs_score and outcome.score is None
        observed = replace(observed, question=asks)
        has_doubt = is_useless or asks
        stopped = status != 0 and self._stopped.is_set() and not (self._timed_out or has_doubt)
        self._post(outcome.readings)
        if self._held_back:
            self._send(self._held_back)
        seen = script.SeenFiles(
            self._first_score_at,
            outcome.checkpoint,
            outcome.other_checkpoints,
            self._launched_at,
            self._copied,
        )
        if seen.first_score_at is None and status == 0:
            seen = replace(seen, first_score_at=time.time())
        saved = script.collect(self._settings.recipe, work, self._folder, seen)
        if not self._job.keep:
            checkpoints.discard(self._folder, within=self._settings.folder)
            saved = None
        model = saved.model if saved else None
        if model and self._job.parent_model:
            checkpoints.cut_ties(model, self._settings.folder)
        result = Exited(
            self._job.folder,
            seconds,
            stopped=stopped,
            observed=observed,
            metrics=outcome.metrics,
            source=outcome.source,
            saved=model is not None,
            model=model.relative_to(self._settings.folder).as_posix() if model else None,
            checkpoint=saved.checkpoint if saved else None,
        )
        if is_useless:
            return replace(result, reason=NOT_AS_GIVEN)
        if observed.question:
            return replace(result, reason=outcome.problem, output=outcome.question)
        if stopped:
            return replace(result, score=outcome.score if outcome.checkpoint else None)
        if status == 0 and (outcome.score is not None or not self._job.needs_score):
            return replace(result, score=outcome.score)
        output = self._reader.tail()
        if status and self._timed_out:
            return replace(
                result, reason=f"{TIMEOUT} after {self._settings.timeout:g} s", output=output
            )
        if failures.disk_is_full(self._settings.folder, output):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(self._folder))
        reason = failures.reason(status, output) if status else outcome.problem
        return replace(result, reason=reason, output=output)

    def _beside(self, work: Callable[[], None]) -> threading.Thread:
        def guarded() -> None:
            try:
                work()
            except Exception as error:
                self._break(error)

        thread = threading.Thread(target=guarded, daemon=True)
        thread.start()
        return thread

    def _pump(self, name: Literal["stdout", "stderr"], pipe: IO[bytes]) -> None:
        with pipe:
            while data := pipe.read(1 << 16):
                self._activity.hear()
                with self._reading:
                    self._post(self._observer.feed(name, data))
                self._stop_if_due()

    def _watch(self) -> None:
        limit, next_question = self._settings.timeout, QUESTION_SECONDS
        while not self._gone.wait(POLL_SECONDS):
            if limit and self._seconds > limit and not self._stopped.is_set():
                self._timed_out = True
                self.stop()
            with self._reading:
                self._post(self._observer.poll())
                if self._job.may_ask and self._seconds > next_question:
                    self._observer.look_for_question()
                    next_question += QUESTION_SECONDS
            self._stop_if_due()

    def _report_quiet(self, tree: Tree | Fork) -> None:
        while not self._gone.wait(activity.CHECK_SECONDS):
            self._activity.check(tree.supervisor)
            if (seconds := self._activity.quiet_seconds) > activity.CHECK_SECONDS:
                has_begun = self._reader.trace.steps or self._seen
                self._send(
                    Quiet(self._job.folder, seconds, self._activity.computes and not has_begun)
                )

    def _stop_if_due(self) -> None:
        with self._reading:
            observer = self._observer
            is_over = observer.has_nothing_to_tune or observer.has_shown_enough or observer.question
        if is_over:
            self.stop()
        if self._tree and self._must_start_again(None):
            self._tree.stop()
        if self._stop_asked_at is None:
            return
        with self._reading:
            trains_on = self._reader.trains_on()
        closing = max(CLOSING_SECONDS, CLOSING_SHARE * self._stop_asked_at)
        patience = {True: 0.0, None: UNSURE_SECONDS, False: closing}[trains_on]
        if self._seconds >= self._stop_asked_at + patience:
            self.stop()

    def _post(self, readings: Iterable[Reading]) -> None:
        for reading in readings:
            self._reads.see(reading)
            if self._restarts and not self._seen:
                reading = replace(reading, restarts=True)
            self._first_score_at = self._first_score_at or time.time()
            self._seen += 1
            self._held_back = Read(self._job.folder, reading, self._seconds)
            if self._seen <= ALL_READINGS or self._seen > 1.01 * self._posted:
                self._send(self._held_back)
                self._posted, self._held_back = self._seen, None
