"""What a backend is told, for each command of a trial."""

import zlib
from dataclasses import replace

from autoft.core.job import Job
from autoft.core.record import Record
from autoft.core.trial import FIRST_PART, TRAIN, Part, Trial
from autoft.search import effects, parts


def job_for(record: Record, trial: Trial, part: Part = FIRST_PART, marked: bool = False) -> Job:
    """`marked`: a control may have to repeat it."""
    options, history = record.options, record.history
    job = Job(
        trial.id,
        parts.folder_of(record, trial, part),
        record.space.with_pinned(trial.params) | options.repeats[part.repeat],
        seed=trial.seed,
        metric=record.metric,
        mode=history.mode if record.named else options.mode,
        constrained=history.other_names,
    )
    if part.command != TRAIN:
        trained = trial.parts.get(Part(part.repeat, TRAIN))
        return replace(
            job,
            command=part.command,
            parent_model=parts.folder_of(record, trial, Part(part.repeat, TRAIN)),
            parent_checkpoint=trained.checkpoint if trained else record.checkpoints.get(trial.id),
            rule="last",
            keep=False,
        )
    # The baseline's repeats share their random state, which shows one that the script ignores.
    state = zlib.crc32(f"{record.opened.id} {trial.id} {trial.id and part.repeat}".encode())
    marked = (marked and part.repeat == 0) or bool(options.repeat and trial.id == 0)
    varied = [param.name for param in record.space.params if param.count != 1]
    job = replace(
        job,
        series=record.series,
        rule=record.score_rule,
        may_ask=record.recipe.needs_score and not history.has_scores,
        may_stop=options.evaluator == "earlystop" and not options.repeat,
        random_state=state if marked else None,
        needs_score=record.recipe.needs_score,
        needed=tuple(varied or record.space.names),
    )
    if trial.parent is not None:
        model, checkpoint = history.trials[trial.parent].model, record.checkpoints.get(trial.parent)
        job = replace(job, parent_model=model, parent_checkpoint=checkpoint)
    if options.eval:  # the training's own validation only serves early stopping
        own, mode = record.recipe.validation, record.recipe.validation_mode
        return replace(job, metric=own, mode=mode, may_ask=False, needs_score=False)
    return job


def control_job(record: Record, control: effects.Control, folder: str) -> Job:
    job = job_for(record, control.trial, marked=True)
    params = record.space.with_pinned(effects.params_of(record, control))
    params |= record.options.repeats[0]
    return replace(job, folder=folder, params=params, like=control.like, keep=False, needed=())
