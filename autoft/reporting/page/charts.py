"""The report's figures, as the plain dicts that plotly.js takes.

Every trace is SVG, since WebGL is often missing over a remote desktop. To keep thousands of
trials quick, the lines of one colour share a trace, with a gap between them. A trace's `trials`
names the trial of each marker or line. A figure's `allScores` holds the markers and the axes that
replace its own when all scores are shown. Colours are the names of variables in page.css.
"""

import html
import math
import statistics
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any, NamedTuple

from autoft.core.constraint import value_in
from autoft.core.record import Record
from autoft.core.space import Param, Value
from autoft.core.trial import Trial
from autoft.reporting import formatting
from autoft.reporting.account import facts, spending

Figure = dict[str, Any]
Point = tuple[float, float | None]


class Style(NamedTuple):
    colour: str
    symbol: str
    size: int


# Each category, from the bottom of a chart to its top.
STYLES = {
    "running": Style("--running", "circle", 7),
    "unfinished": Style("--running", "circle", 7),
    "stopped": Style("--stopped", "circle-open", 7),
    "breaks a constraint": Style("--finished", "diamond-open", 7),
    "finished": Style("--finished", "circle", 8),
    "diverged": Style("--failed", "triangle-up", 12),
    "failed": Style("--failed", "x-thin-open", 7),
    "on the front": Style("--winner", "diamond", 10),
    "winner's chain": Style("--winner", "circle", 9),
    "starting values": Style("--starting", "square", 10),
    "winner": Style("--winner", "star", 16),
}
BOLD = ("winner's chain", "starting values", "winner")
# Rows in a strip beyond the bad end of the score axis, from the nearest.
STRIP = ("worse", "unfinished", "stopped", "diverged", "failed")
# On the timeline, a quick trial's marker would lie on that of the trial before it.
LIFTS = {"failed": 0.3, "diverged": -0.25, "stopped": -0.25}
ROW_SHARE = 0.085  # of a chart's height
CROWD = 150  # trials, above which markers are smaller
CURVE_POINTS = 60_000  # over all trials
AXIS_LETTERS = 32  # what fits side by side under the narrowest chart


class Charts:
    def __init__(self, record: Record, diverged: set[Trial], running: bool) -> None:
        self.record, self.history = record, record.history
        self.metric = _text(formatting.metric(record))
        self.diverged = diverged
        self.scale = self._score_range()
        self.chain = self.history.chain(self.history.best) if self.history.best else []
        self.on_front = self.history.front if self.history.objectives else []
        self.groups: dict[str, list[Trial]] = {category: [] for category in STYLES}
        for trial in self.history.trials:
            if trial.slot or trial.ended:
                self.groups[self._category(trial, running)].append(trial)

    def _category(self, trial: Trial, running: bool) -> str:
        category = facts.category(self.record, trial, running)
        if category in BOLD:
            return category
        if trial in self.chain:
            return "winner's chain"
        if trial in self.diverged:
            return "diverged"
        if trial in self.on_front:
            return "on the front"
        if category == "finished" and not self.history.can_win(trial):
            return "breaks a constraint"
        return category

    def progress(self) -> Figure:
        results = self.history.results
        times = list(accumulate(spending.cost(self.record, trial) for trial in results))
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
        title = f"{spending.time_name(self.record)} ({name})"
        return self._scatter(spent, {"title": {"text": title}}, [line])

    def front(self, name: str) -> Figure:
        finished = [trial for trial in self.history.results if trial.score is not None]
        values = {t: x for t in finished if (x := value_in(t.metrics, name)) is not None}
        front = sorted(self.on_front, key=values.__getitem__)
        line = {
            "showlegend": False,
            "visible": len(self.history.objectives) == 1,  # with more, the front is no line
            "mode": "lines",
            "x": [values[trial] for trial in front],
            "y": [trial.score for trial in front],
            "line": {"color": "--winner", "width": 1.5},
        }
        scores = [*self.scale, *(trial.score or 0.0 for trial in front)]
        better = formatting.better(self.history.objectives[name])
        title = f"{_text(formatting.safe(self.record, name))} ({better})"
        return self._scatter(values, {"title": {"text": title}}, [line], (min(scores), max(scores)))

    def curves(self) -> Figure:
        most = max(CURVE_POINTS // len(self.history.trials), 10)
        curves: dict[Trial, list[Point]] = {}
        for trial in self.history.trials:
            parent = [] if trial.parent is None else curves[self.history.trials[trial.parent]]
            curves[trial] = _continuing(parent, _thinned(trial, most))
        lines = []
        for category, members in self.groups.items():
            if drawn := {trial: curves[trial] for trial in members if trial.curve}:
                lines.append(_lines(category, drawn, 4 if category in BOLD else 1))
        xaxis: Figure = {"title": {"text": "progress (epochs, steps or reports)"}}
        if self.record.options.repeat:
            step = math.ceil(len(self.record.options.repeats) / 8)
            xaxis = {"title": {"text": "repeats done"}, "dtick": step}
        if self.history.curve_mode:
            return self._bare_curves(lines, xaxis)
        ends = {trial: points[-1][0] for trial, points in curves.items() if trial.curve}
        return self._scatter(ends, xaxis, lines, self._curve_range())

    def _bare_curves(self, lines: list[Figure], xaxis: Figure) -> Figure:
        """With --eval, curves are of another metric than scores, so no marker stands on them."""
        yaxis = {"title": {"text": _text(self.record.recipe.validation or "")}}
        figure = _figure([line | {"showlegend": True} for line in lines], xaxis=xaxis, yaxis=yaxis)
        sound = [line for line in lines if line["name"] not in ("diverged", "failed")]
        scores = [y for line in sound for y in line["y"] if y is not None]
        if scores and len(sound) < len(lines):
            figure["layout"]["yaxis"] = yaxis | {"range": _padded(min(scores), max(scores))}
            figure["allScores"] = {"data": [], "layout": {"yaxis": yaxis}}
        return figure

    def parameter(self, param: Param) -> Figure:
        def across(trial: Trial) -> float:
            shift = _jitter(trial, 0.755) / len(param.values) if param.values else 0.0
            return round(param.encode(trial.params[param.name]) + shift, 4)

        ticks = _ticks(param)
        labels = [self._label(value) for value in ticks]
        crowded = max(map(len, labels)) * len(labels) > AXIS_LETTERS
        axis = {
            "title": {"text": _text(param.name)},
            "tickvals": [param.encode(value) for value in ticks],
            "ticktext": [*map(_text, labels)],
            "tickangle": -30 if crowded else 0,
            "ticklabeloverflow": "allow",
            "range": [-1.1, 1.1],
            "showgrid": not param.values,
        }
        places = {t: across(t) for t in self.history.results_in_space if param.name in t.params}
        figure = self._scatter(places, axis, [])
        figure["layout"] |= {"showlegend": False, "height": 360 if crowded else 310}
        return figure

    def timeline(self) -> Figure:
        """A line for each trial, and a marker at its end, which shows however quick it was."""
        unit, name = _unit(self.record.elapsed)
        lines, markers, rows = [], [], {}
        for category, members in self.groups.items():
            spans: dict[Trial, list[Point]] = {}
            for trial in members:
                if trial.slot:
                    row = -trial.slot_id
                    rows[row] = formatting.slot_name(self.record, trial.slot, trial.slot_id)
                    spans[trial] = [(trial.started / unit, row), (self._end(trial) / unit, row)]
            lift = LIFTS.get(category, 0.0)
            ends = {trial: (span[1][0], lift - trial.slot_id) for trial, span in spans.items()}
            if spans:
                lines.append(_lines(category, spans, 3))
                markers.append(self._markers(category, ends))
        yaxis = {"tickvals": list(rows), "ticktext": [*map(_text, rows.values())]}
        yaxis |= {"range": [min(rows) - 0.5, max(rows) + 0.7]}
        return _figure(
            [*lines, *markers],
            height=150 + min(48, max(700 // len(rows), 16)) * len(rows),
            xaxis={"title": {"text": f"time ({name})"}},
            yaxis=yaxis,
        )

    def _end(self, trial: Trial) -> float:
        if not trial.ended:
            return self.record.elapsed
        if trial.parts:  # its repeats may have run side by side, or with a pause between them
            return min(trial.started + (trial.seconds or 0.0), trial.ended_at)
        return trial.ended_at

    def _scatter(
        self,
        across: Mapping[Trial, float],
        xaxis: Figure,
        lines: list[Figure],
        scale: tuple[float, float] | None = None,
    ) -> Figure:
        scale = scale or self.scale
        scores = [facts.comparable_score(self.record, trial) for trial in across]
        scores += [y for line in lines for y in line["y"]]
        limit = 100 * max(map(abs, scale)) or math.inf  # beyond it, all else would be one flat line
        every = [*scale, *(y for y in scores if y is not None and abs(y) <= limit)]
        fitted, wide = self._points(across, scale), (min(every), max(every))
        figure = _figure([*lines, *fitted["data"]], xaxis=xaxis, **fitted["layout"])
        if wide != scale:
            figure["allScores"] = self._points(across, wide)
        return figure

    def _points(self, across: Mapping[Trial, float], scale: tuple[float, float]) -> Figure:
        """A marker for each trial at its last score, or in the strip where that is off the axis."""
        rows = {trial: self._strip_row(trial, scale) for trial in across}
        used = [row for row in STRIP if row in rows.values()]
        data = []
        for category, members in self.groups.items():
            scored: dict[Trial, Point] = {}
            strip: dict[Trial, Point] = {}
            for trial in filter(across.__contains__, members):
                if rows[trial]:
                    height = used.index(rows[trial]) + 0.5 * _jitter(trial, 0.57)
                    strip[trial] = across[trial], height
                else:
                    scored[trial] = across[trial], facts.comparable_score(self.record, trial)
            if scored:
                data.append(self._markers(category, scored))
            if strip:
                data.append(
                    self._markers(category, strip) | {"yaxis": "y2", "showlegend": not scored}
                )
        return {"data": data, "layout": self._score_axes(scale, used)}

    def _markers(self, category: str, points: Mapping[Trial, Point]) -> Figure:
        colour, symbol, size = STYLES[category]
        if len(self.history.trials) > CROWD and category not in BOLD:
            size -= 2
        # The rim sets a marker off from those beneath it. An open symbol is only its rim.
        rim = {"color": "--card", "width": 1.3 if symbol.endswith("open") else 0.7}
        marker = {"color": colour, "symbol": symbol, "size": size, "line": rim}
        trace = _trace(category, list(points), list(points.values()))
        return trace | {"mode": "markers", "marker": marker}

    def _strip_row(self, trial: Trial, scale: tuple[float, float]) -> str:
        score = facts.comparable_score(self.record, trial)
        if trial.state != "failed" and score is not None and scale[0] <= score <= scale[1]:
            return ""
        if trial in self.diverged:
            return "diverged"
        if not trial.ended:
            return "unfinished"
        return "worse" if trial.state == "finished" else trial.state

    def _score_axes(self, scale: tuple[float, float], rows: list[str]) -> Figure:
        axis: Figure = {
            "title": {"text": self.metric},
            "exponentformat": "e",
            "range": _padded(*scale),
        }
        if not rows:
            return {"yaxis": axis, "shapes": []}
        share, ends = ROW_SHARE * len(rows), [-0.5, len(rows) - 0.5]
        if self.history.mode == "min":
            axis["domain"], domain = [0, 0.97 - share], [1 - share, 1]
        else:
            axis["domain"], domain, ends = [share + 0.03, 1], [0, share], ends[::-1]
        strip = {"domain": domain, "range": ends, "fixedrange": True, "showgrid": False}
        strip |= {"tickvals": list(range(len(rows))), "ticktext": rows}
        box = {"xref": "paper", "x0": 0, "x1": 1, "yref": "paper", "y0": domain[0], "y1": domain[1]}
        box |= {"type": "rect", "fillcolor": "--strip", "line": {"width": 0}, "layer": "below"}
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

    def _curve_range(self) -> tuple[float, float]:
        """The scores' range, up to four times as wide to show more of the winner's curve."""
        low, high = self.scale
        reach = 3 * (high - low) or math.inf
        trials = self.chain or [t for t in self.history.trials if t not in self.diverged]
        scores = [r.score for trial in trials for r in trial.curve if math.isfinite(r.score)]
        if not self.chain:
            return min(scores, default=low), max(scores, default=high)
        return max(min([low, *scores]), low - reach), min(max([high, *scores]), high + reach)

    def _label(self, value: Value) -> str:
        text = formatting.brief(self.record, value)
        return text if len(text) <= 20 else f"{text[:7]}…{text[-12:]}"


def _figure(data: list[Figure], **layout: Any) -> Figure:
    return {"data": data, "layout": {"height": 360, **layout}}


def _lines(category: str, lines: Mapping[Trial, list[Point]], width: float) -> Figure:
    points = [point for line in lines.values() for point in (*line, (None, None))]
    line = {"color": STYLES[category].colour, "width": width}
    return _trace(category, list(lines), points) | {
        "mode": "lines",
        "line": line,
        "showlegend": False,
    }


def _trace(
    category: str, trials: list[Trial], points: Sequence[tuple[float | None, ...]]
) -> Figure:
    return {
        "name": category,
        "legendgroup": category,
        "bold": category in BOLD,
        "trials": [trial.id for trial in trials],
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
    }


def _jitter(trial: Trial, step: float) -> float:
    """From -0.5 to 0.5, so that equal values do not hide each other. Each axis has its own step."""
    return round((trial.id * step + 0.5) % 1 - 0.5, 3)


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
