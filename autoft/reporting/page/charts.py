"""The report's figures, as the plain dicts that plotly.js takes.

Every trace is SVG, since WebGL is often missing over a remote desktop. To keep thousands of
trials quick, the lines of one colour share a trace, with a gap between them. A trace's `trials`
names the trial of each marker, line or bar, and an `offScale` trace is drawn only when all scores
are shown. Colours are the names of variables in page.css.
"""

import html
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from autoft.core.constraint import value_in
from autoft.core.record import Record
from autoft.core.space import Param, Value
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts
from autoft.search.divergence import diverged

Figure = dict[str, Any]
Point = tuple[float, float | None]

# From the bottom of a chart to its top.
ROLES = ("running", "unfinished", "stopped", "failed", "finished", "starting values", "winner")
SYMBOLS = {"stopped": "circle-open", "failed": "x-thin-open", "winner": "star"}
BANDS = {"worse half": (0, 0.5), "better half": (0.5, 0.9), "best tenth": (0.9, 1)}
# Rows in a strip beyond the bad end of the score axis, from the nearest.
OFF_SCALE = ("worse", "unfinished", "stopped")
STRIP = (*OFF_SCALE, "diverged", "failed")
ROW_SHARE = 0.075  # of a chart's height
CURVE_POINTS = 60_000  # over all trials
UNUSED = -1.25  # below a parallel axis: where `when` left the parameter out


class Charts:
    def __init__(self, record: Record, running: bool) -> None:
        self.record, self.history = record, record.history
        self.metric = _text(formatting.metric(record))
        self.groups: dict[str, list[Trial]] = {role: [] for role in ROLES}
        for trial in self.history.trials:
            if trial.slot or trial.ended:
                self.groups[facts.role(record, trial, running)].append(trial)
        self.diverged = diverged(self.history)
        self.scale = self._score_range()

    def progress(self) -> Figure:
        results = self.history.results
        times = list(accumulate(facts.cost(self.record, trial) for trial in results))
        unit, name = _unit(times[-1])
        spent = {t: at / unit for t, at in zip(results, times, strict=True) if t.state != "stopped"}
        steps: list[Point] = [(spent[t], t.score) for t in facts.best_so_far(self.record)]
        steps.append((times[-1] / unit, steps[-1][1]))
        line = {
            "name": "best so far",
            "mode": "lines",
            "x": [x for x, _ in steps],
            "y": [y for _, y in steps],
            "line": {"color": "--winner", "width": 2, "shape": "hv"},
        }
        title = f"{facts.time_name(self.record)} ({name})"
        return self._scatter(spent, {"title": {"text": title}, "rangemode": "tozero"}, [line])

    def front(self, name: str) -> Figure:
        values = {
            t: x for t in self.history.results if (x := value_in(t.metrics, name)) is not None
        }
        values = {trial: x for trial, x in values.items() if trial.score is not None}
        front = sorted(self.history.front, key=values.__getitem__)
        line = {
            "name": "the front",
            "mode": "lines",
            "x": [values[trial] for trial in front],
            "y": [trial.score for trial in front],
            "line": {"color": "--winner", "width": 2},
        }
        scores = [*self.scale, *(trial.score or 0.0 for trial in front)]
        axis = {"title": {"text": _text(formatting.safe(self.record, name))}}
        return self._scatter(values, axis, [line], (min(scores), max(scores)))

    def curves(self) -> Figure:
        most = max(CURVE_POINTS // len(self.history.trials), 10)
        curves: dict[Trial, list[Point]] = {}
        for trial in self.history.trials:
            parent = [] if trial.parent is None else curves[self.history.trials[trial.parent]]
            curves[trial] = _continuing(parent, _thinned(trial, most))
        winners = self.history.chain(self.history.best) if self.history.best else []
        lines = []
        for role, members in self.groups.items():
            trials = winners if role == "winner" else members
            if drawn := {trial: curves[trial] for trial in trials if trial.curve}:
                bold = role in ("winner", "starting values")
                line = _lines(role, drawn, 3 if bold else 1.2)
                lines.append(line | {"opacity": 1 if bold else 0.5, "showlegend": False})
        ends = {trial: points[-1][0] for trial, points in curves.items() if trial.curve}
        xaxis = {
            "title": {
                "text": "repeats"
                if self.record.options.repeat
                else "progress (epochs, steps or reports)"
            }
        }
        if self.history.curve_mode:  # the scores are of another metric, so no marker stands here
            yaxis = {"title": {"text": _text(self.record.recipe.validation or "")}}
            return _figure(lines, xaxis=xaxis, yaxis=yaxis)
        return self._scatter(ends, xaxis, lines, self._curve_range(winners))

    def parameter(self, param: Param) -> Figure:
        def across(trial: Trial) -> Any:
            value = trial.params[param.name]
            if not param.values:
                return round(param.encode(value), 4)
            spread = (trial.id * 0.618 % 1 - 0.5) * 0.8  # so that a choice's dots do not pile up
            return round(param.encode(value) + spread / len(param.values), 4)

        ticks = _ticks(param)
        axis = {
            "title": {"text": _text(param.name)},
            "tickvals": [param.encode(value) for value in ticks],
            "ticktext": [self._label(value) for value in ticks],
            "range": [-1.1, 1.1],
            "showgrid": not param.values,
        }
        places = {t: across(t) for t in self.history.results_in_space if param.name in t.params}
        figure = self._scatter(places, axis, [])
        figure["layout"] |= {"showlegend": False, "height": 290}
        return figure

    def parallel(self) -> Figure:
        """An axis for each parameter and one for the score, each from -1 to 1."""
        params = self.record.space.params
        ranked = facts.leaders(self.record, len(self.history.results))[::-1]
        layers = {"stopped": self.groups["stopped"], "failed": self.groups["failed"]}
        for name, (start, end) in BANDS.items():
            layers[name] = ranked[int(start * len(ranked)) : int(end * len(ranked))]
        layers |= {role: self.groups[role] for role in ("starting values", "winner")}
        data = []
        for name, members in layers.items():
            trials = [trial for trial in members if trial.in_space]
            width = 3 if name in ("winner", "starting values") else 1.3
            line = _lines(name, {trial: self._parallel_line(trial) for trial in trials}, width)
            if trials:
                data.append(line | {"opacity": 0.25 if name in ("stopped", "failed") else 1})
        names = [*(_text(param.name) for param in params), self.metric]
        xaxis = {
            "tickvals": list(range(len(names))),
            "ticktext": names,
            "range": [-0.3, len(params) + 0.3],
            "gridcolor": "--quiet",
        }
        style = {"showarrow": False, "bgcolor": "--card", "opacity": 0.85, "font": {"size": 11}}
        labels = [{"x": x, "y": y, "text": text, **style} for x, y, text in self._parallel_labels()]
        return _figure(data, xaxis=xaxis, yaxis={"visible": False}, annotations=labels)

    def _length(self, trial: Trial) -> float | None:
        if not trial.ended:
            return self.record.elapsed - trial.started
        return trial.seconds if trial.parts else trial.ended_at - trial.started

    def timeline(self) -> Figure:
        unit, name = _unit(self.record.elapsed)
        edge = {"color": "--card", "width": 1 if len(self.history.trials) < 300 else 0}
        data, rows = [], {}
        for role, members in self.groups.items():
            trials = [trial for trial in members if trial.slot]
            for trial in trials:
                assert trial.slot
                rows[trial.slot_id] = formatting.slot_name(self.record, trial.slot, trial.slot_id)
            lengths = [self._length(trial) for trial in trials]
            bars = {
                "type": "bar",
                "orientation": "h",
                "name": role,
                "base": [trial.started / unit for trial in trials],
                "x": [(seconds or 0.0) / unit for seconds in lengths],
                "y": [-trial.slot_id for trial in trials],
                "width": 0.8,
                "marker": {"color": _colour(role), "line": edge},
                "trials": [trial.id for trial in trials],
            }
            if trials:
                data.append(bars)
        return _figure(
            data,
            barmode="overlay",
            height=130 + min(34, max(700 // len(rows), 14)) * len(rows),
            xaxis={"title": {"text": f"time ({name})"}, "rangemode": "nonnegative"},
            yaxis={"tickvals": [-row for row in rows], "ticktext": [*map(_text, rows.values())]},
        )

    def _scatter(
        self,
        across: Mapping[Trial, float],
        xaxis: Figure,
        lines: list[Figure],
        scale: tuple[float, float] | None = None,
    ) -> Figure:
        """A marker for each trial at its last score, or in the strip where that is off the axis."""
        scale = scale or self.scale
        rows = {trial: self._strip_row(trial, scale) for trial in across}
        used = [row for row in STRIP if row in rows.values()]
        data = list(lines)
        for role, members in self.groups.items():
            trials = [trial for trial in members if trial in across]
            scored = {
                t: (across[t], facts.comparable_score(self.record, t))
                for t in trials
                if not rows[t]
            }
            beyond = {
                t: (across[t], facts.comparable_score(self.record, t))
                for t in trials
                if rows[t] in OFF_SCALE
            }
            strip = {t: (across[t], used.index(rows[t])) for t in trials if rows[t]}
            if scored:
                data.append(_markers(role, scored))
            if beyond:
                data.append(_markers(role, beyond) | {"offScale": True, "showlegend": False})
            if strip:
                data.append(_markers(role, strip) | {"yaxis": "y2", "showlegend": not scored})
        scores = [y for trace in data if "yaxis" not in trace for y in trace["y"] if y is not None]
        usual = [y for y in scores if abs(y) < 10 * max(map(abs, scale))] if lines else scores
        axes = self._score_axes(scale, used)
        everything = _padded(min([*usual, scale[0]]), max([*usual, scale[1]]))
        return _figure(data, xaxis=xaxis, **axes) | {"allScores": everything}

    def _strip_row(self, trial: Trial, scale: tuple[float, float]) -> str:
        if trial in self.diverged:
            return "diverged"
        if trial.state == "failed":
            return "failed"
        score = facts.comparable_score(self.record, trial)
        if score is not None and scale[0] <= score <= scale[1]:
            return ""
        return {"finished": "worse", "stopped": "stopped"}.get(trial.state, "unfinished")

    def _score_axes(self, scale: tuple[float, float], rows: list[str]) -> Figure:
        axis: Figure = {
            "title": {"text": self.metric},
            "exponentformat": "e",
            "range": _padded(*scale),
        }
        if not rows:
            return {"yaxis": axis}
        share, ends = ROW_SHARE * len(rows), [-0.5, len(rows) - 0.5]
        if self.history.mode == "min":
            axis["domain"], domain = [0, 0.97 - share], [1 - share, 1]
        else:
            axis["domain"], domain, ends = [share + 0.03, 1], [0, share], ends[::-1]
        strip = {"domain": domain, "range": ends, "fixedrange": True, "showgrid": False}
        strip |= {"tickvals": list(range(len(rows))), "ticktext": rows}
        box = {"xref": "paper", "x0": 0, "x1": 1, "yref": "paper", "y0": domain[0], "y1": domain[1]}
        box |= {"type": "rect", "fillcolor": "--strip", "line": {"width": 0}}
        return {"yaxis": axis, "yaxis2": strip, "shapes": [box]}

    def _score_range(self) -> tuple[float, float]:
        """The finished trials' scores, without those so poor that they would flatten the rest."""
        trials = [t for t in self.history.trials if t not in self.diverged and t.state != "failed"]
        every = [
            score
            for trial in trials
            if (score := facts.comparable_score(self.record, trial)) is not None
        ]
        if not every:
            return 0.0, 1.0
        finished = [trial.score for trial in trials if trial.score is not None]
        scores = finished if len(set(finished)) > 1 else every
        best = max if self.history.mode == "max" else min
        top = best(scores)
        gaps = sorted(abs(score - top) for score in scores)
        usual = statistics.median_low([gap for gap in gaps if gap] or [0.0])
        reach = (4 if len(gaps) > 5 else 30) * usual
        baseline = facts.baseline_score(self.record)
        if baseline is not None and abs(baseline - top) <= 30 * usual:
            reach = max(reach, abs(baseline - top))
        kept = [best(every), *(score for score in scores if abs(score - top) <= reach)]
        return min(kept), max(kept)

    def _curve_range(self, winners: Sequence[Trial]) -> tuple[float, float]:
        """The scores' range, up to four times as wide to show more of the winner's curve."""
        low, high = self.scale
        reach = 3 * (high - low) or math.inf
        trials = winners or [t for t in self.history.trials if t not in self.diverged]
        scores = [r.score for trial in trials for r in trial.curve if math.isfinite(r.score)]
        if not winners:
            return min(scores, default=low), max(scores, default=high)
        return max(min([low, *scores]), low - reach), min(max([high, *scores]), high + reach)

    def _parallel_line(self, trial: Trial) -> list[Point]:
        values, (low, high) = trial.params, self.scale
        heights = [
            param.encode(values[param.name]) if param.name in values else UNUSED
            for param in self.record.space.params
        ]
        if trial.score is not None:
            height = 2 * (trial.score - low) / (high - low or 1) - 1
            heights.append(max(min(height, 1.2), -1.2))
        return [(x, round(y, 3)) for x, y in enumerate(heights)]

    def _parallel_labels(self) -> Iterable[tuple[int, float, str]]:
        params, (low, high) = self.record.space.params, self.scale
        for x, param in enumerate(params):
            yield from ((x, param.encode(value), self._label(value)) for value in _ticks(param))
            if param.when:
                yield x, UNUSED, "unused"
        yield len(params), -1, formatting.number(low, 4)
        if high > low:
            yield len(params), 1, formatting.number(high, 4)
        if any(t.score is not None and not low <= t.score <= high for t in self.history.results):
            yield len(params), -1.2 * self.history.sign, "worse"

    def _label(self, value: Value) -> str:
        text = formatting.brief(self.record, value)
        return _text(text if len(text) <= 24 else f"{text[:8]}…{text[-15:]}")


def _figure(data: list[Figure], **layout: Any) -> Figure:
    return {"data": data, "layout": {"height": 360, **layout}}


def _colour(name: str) -> str:
    return f"--{name.split()[0]}"


def _markers(role: str, points: Mapping[Trial, Point]) -> Figure:
    size = {"winner": 15, "starting values": 11}.get(role, 7 if len(points) < 200 else 4)
    return {
        "name": role,
        "legendgroup": role,
        "mode": "markers",
        "x": [x for x, _ in points.values()],
        "y": [y for _, y in points.values()],
        "marker": {"color": _colour(role), "size": size, "symbol": SYMBOLS.get(role, "circle")},
        "trials": [trial.id for trial in points],
    }


def _lines(name: str, lines: Mapping[Trial, list[Point]], width: float) -> Figure:
    points = [point for line in lines.values() for point in (*line, (None, None))]
    return {
        "name": name,
        "legendgroup": name,
        "mode": "lines",
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
        "line": {"color": _colour(name), "width": width},
        "trials": [trial.id for trial in lines],
    }


def _thinned(trial: Trial, most: int) -> list[Point]:
    reports = trial.curve[:: -max(math.ceil(len(trial.curve) / most), 1)][::-1]
    return [(r.progress, r.score if math.isfinite(r.score) else None) for r in reports]


def _continuing(parent: list[Point], child: list[Point]) -> list[Point]:
    """A child's curve starts where its parent's ends, unless the script itself counts on."""
    if not (parent and child):
        return child
    end = parent[-1][0]
    shift = 0 if child[0][0] > end else end
    return [parent[-1], *((x + shift, y) for x, y in child)]


def _padded(low: float, high: float) -> list[float]:
    margin = 0.08 * (high - low or abs(high) or 1)
    return [low - margin, high + margin]


def _ticks(param: Param) -> Sequence[Value]:
    if param.values:
        return param.values[:: math.ceil(len(param.values) / 12)]
    if param.log:
        powers = range(math.ceil(math.log10(param.low)), math.floor(math.log10(param.high)) + 1)
        if len(powers) >= 3:
            ticks = [10.0**power for power in powers[:: math.ceil(len(powers) / 5)]]
            return [0.0, *ticks] if param.zero else ticks
    return sorted({param.decode(x) for x in (-1, 0, 1)})


def _unit(seconds: float) -> tuple[int, str]:
    if seconds > 10800:
        return 3600, "hours"
    return (60, "minutes") if seconds > 300 else (1, "seconds")


def _text(text: str) -> str:
    """plotly.js draws a little HTML, links included."""
    return html.escape(formatting.printable(text), quote=False)
