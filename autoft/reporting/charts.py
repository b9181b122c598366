"""The report's figures, as the plain dicts that plotly.js takes.

Every trace is SVG, since WebGL is often missing over a remote desktop. To keep thousands of
trials quick, the lines of one colour share a trace, with a gap between them.
"""

import html
import math
import statistics
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Any

from autoft.core.record import Record
from autoft.core.space import Param, Value, position
from autoft.core.trial import Trial
from autoft.reporting import facts, formatting

Figure = dict[str, Any]
Points = list[tuple[float, float | None]]

COLOURS = {
    "unfinished": "#b58be0",
    "failed": "#d9534f",
    "stopped": "#aab2bd",
    "finished": "#4c86d6",
    "starting values": "#e8940c",
    "winner": "#12915a",
}
BANDS = {
    "worse half": (0, 0.5, "#c0d4f0"),
    "better half": (0.5, 0.9, "#7ea8e1"),
    "best tenth": (0.9, 1, "#2c64b5"),
}
CURVE_POINTS = 60_000  # over all trials
UNUSED = -1.25  # below a parallel axis: where `when` left the parameter out
SYMBOLS = {"stopped": "circle-open", "failed": "x-thin-open", "winner": "star"}


class Charts:
    def __init__(self, record: Record) -> None:
        self.record, self.history = record, record.history
        self.metric = _text(formatting.metric(record))
        self.groups: dict[str, list[Trial]] = {role: [] for role in COLOURS}
        for trial in self.history.trials:
            if trial.slot or trial.ended:
                self.groups[role(record, trial)].append(trial)

    def progress(self) -> Figure:
        results = self.history.results
        times = list(accumulate(facts.cost(self.record, trial) for trial in results))
        unit, name = _unit(times[-1])
        spent = {t: at / unit for t, at in zip(results, times, strict=True) if t.score is not None}
        steps: Points = []
        signed_score = -math.inf
        for trial in results:
            if self.history.signed_score(trial) > signed_score:
                signed_score = self.history.signed_score(trial)
                steps.append((spent[trial], trial.score))
        line = _lines("best so far", [[*steps, (times[-1] / unit, steps[-1][1])]], "#12915a", 2)
        line["line"]["shape"] = "hv"
        title = f"{facts.time_name(self.record)} ({name})"
        return self._scatter(spent, {"title": {"text": title}, "rangemode": "tozero"}, [line])

    def curves(self) -> Figure:
        most = max(CURVE_POINTS // len(self.history.trials), 10)
        data, scores = [], []
        for name, trials in self.groups.items():
            drawn = {trial: _thinned(trial, most) for trial in trials if trial.curve}
            if not drawn:
                continue
            marked = name in ("winner", "starting values")
            line = _lines(name, drawn.values(), COLOURS[name], 3 if marked else 1.2)
            ends = self._markers(name, {trial: points[-1] for trial, points in drawn.items()})
            data += [line | {"opacity": 1 if marked else 0.55, "showlegend": False}, ends]
            scores += [y for points in drawn.values() for _, y in points if y is not None]
        x = {"title": {"text": "progress (epochs, steps or reports)"}}
        return _figure(data, xaxis=x, yaxis=self._score_axis(scores))

    def parameter(self, param: Param) -> Figure:
        def across(trial: Trial) -> Any:
            value = trial.params[param.name]
            spread = (trial.id * 0.618 % 1 - 0.5) * 0.4  # so that a choice's dots do not pile up
            return (position(value, param.values) or 0) + spread if param.values else value

        axis: Figure = {"title": {"text": _text(param.name)}}
        if param.values or param.log:
            ticks = _ticks(param)
            places = [position(v, param.values) for v in ticks] if param.values else ticks
            axis |= {"tickvals": places, "ticktext": [self._label(value) for value in ticks]}
        if param.values:
            axis |= {"range": [-0.5, len(param.values) - 0.5], "showgrid": False}
        elif param.low < param.high:
            low, high = (math.log10(x) if param.log else x for x in (param.low, param.high))
            margin = (high - low) * 0.05
            axis |= {"type": "log" if param.log else "linear"}
            axis |= {"range": [low - margin, high + margin]}
        places_of = {t: across(t) for t in self.history.results if param.name in t.params}
        figure = self._scatter(places_of, axis, [])
        figure["layout"] |= {"showlegend": False, "height": 270}
        return figure

    def parallel(self) -> Figure:
        """An axis for each parameter and one for the score, each from -1 to 1."""
        params = self.record.space.params
        ranked = facts.leaders(self.record, len(self.history.results))[::-1]
        low, high = self._score_range([trial.score or 0.0 for trial in ranked])

        def path(trial: Trial) -> Points:
            values = trial.params
            ys = [p.encode(values[p.name]) if p.name in values else UNUSED for p in params]
            if trial.score is not None:
                ys.append(max(min(2 * (trial.score - low) / (high - low or 1) - 1, 1), -1))
            return [(x, round(y, 3)) for x, y in enumerate(ys)]

        layers = {"stopped": (self.groups["stopped"], "#e1e4e9", 1.0)}
        for name, (start, end, colour) in BANDS.items():
            layers[name] = (ranked[int(start * len(ranked)) : int(end * len(ranked))], colour, 1.3)
        layers |= {n: (self.groups[n], COLOURS[n], 3.0) for n in ("starting values", "winner")}
        data = [_lines(n, map(path, ts), c, width) for n, (ts, c, width) in layers.items() if ts]
        marks = [[(p.encode(v), self._label(v)) for v in _ticks(p)] for p in params]
        for param, ticks in zip(params, marks, strict=True):
            ticks += [(UNUSED, "unused")] if param.when else []
        marks.append(
            [(-1.0, formatting.number(low, 4)), (1.0, formatting.number(high, 4))][
                : 1 + (low < high)
            ]
        )
        style = {"showarrow": False, "bgcolor": "rgba(255,255,255,.8)", "font": {"size": 11}}
        names = [*(_text(param.name) for param in params), self.metric]
        return _figure(
            data,
            xaxis={
                "tickvals": list(range(len(names))),
                "ticktext": names,
                "range": [-0.3, len(params) + 0.3],
                "gridcolor": "#8a94a3",
            },
            yaxis={"visible": False},
            annotations=[
                {"x": x, "y": y, "text": text, **style}
                for x, ticks in enumerate(marks)
                for y, text in ticks
            ],
        )

    def timeline(self) -> Figure:
        unit, name = _unit(self.record.elapsed)
        data: list[Figure] = []
        rows: dict[str, int] = {}
        for group, members in self.groups.items():
            trials = {
                t: formatting.slot_name(self.record, t.slot, t.slot_id) for t in members if t.slot
            }
            rows |= {_text(place): trial.slot_id for trial, place in trials.items()}
            lengths = [t.seconds if t.ended else self.record.elapsed - t.started for t in trials]
            edge = {"color": "white", "width": 1 if len(self.history.trials) < 300 else 0}
            bars = {
                "type": "bar",
                "orientation": "h",
                "name": group,
                "base": [trial.started / unit for trial in trials],
                "x": [(seconds or 0.0) / unit for seconds in lengths],
                "y": [_text(place) for place in trials.values()],
                "marker": {"color": COLOURS[group], "line": edge},
            }
            data += [bars | self._hover(trials)] if trials else []
        order = sorted(rows, key=rows.__getitem__, reverse=True)
        return _figure(
            data,
            barmode="overlay",
            height=110 + min(34, max(700 // max(len(rows), 1), 14)) * len(rows),
            xaxis={"title": {"text": f"time ({name})"}, "rangemode": "nonnegative"},
            yaxis={"type": "category", "categoryarray": order},
        )

    def _scatter(self, across: dict[Trial, float], xaxis: Figure, data: list[Figure]) -> Figure:
        """A stopped trial stands at its last report, and a failed one on the lower edge."""
        for name, trials in self.groups.items():
            heights = {
                t: 0.03 if name == "failed" else facts.last_score(t) for t in trials if t in across
            }
            if points := {t: (across[t], y) for t, y in heights.items() if y is not None}:
                data.append(
                    self._markers(name, points) | {"yaxis": "y2" if name == "failed" else "y"}
                )
        scores = [facts.last_score(trial) for trial in across if trial.state != "failed"]
        yaxis = self._score_axis([score for score in scores if score is not None])
        edge = {"overlaying": "y", "range": [0, 1], "visible": False, "fixedrange": True}
        return _figure(data, xaxis=xaxis, yaxis=yaxis, yaxis2=edge)

    def _markers(self, name: str, points: Mapping[Trial, tuple[float, float | None]]) -> Figure:
        size = {"winner": 15, "starting values": 11}.get(name, 7 if len(points) < 200 else 4)
        return {
            "name": name,
            "legendgroup": name,
            "mode": "markers",
            "x": [x for x, _ in points.values()],
            "y": [y for _, y in points.values()],
            "marker": {"color": COLOURS[name], "size": size, "symbol": SYMBOLS.get(name, "circle")},
        } | self._hover(points)

    def _hover(self, trials: Iterable[Trial]) -> Figure:
        """The page's script turns each id into that trial's entry in `tips`."""
        return {"trials": [trial.id for trial in trials], "hoverinfo": "text"}

    def tips(self) -> list[str]:
        def tip(trial: Trial) -> str:
            score = "" if trial.score is None else f": {formatting.number(trial.score)}"
            settings = map(_text, formatting.settings(self.record, trial.params))
            return "<br>".join([f"<b>trial {trial.id}, {trial.state}{score}</b>", *settings])

        return [tip(trial) for trial in self.history.trials]

    def _score_axis(self, scores: list[float]) -> Figure:
        axis: Figure = {"title": {"text": self.metric}, "exponentformat": "e"}
        low, high = self._score_range(scores)
        if scores and (low, high) != (min(scores), max(scores)):
            axis["range"] = [low - (high - low) * 0.08, high + (high - low) * 0.08]
        return axis

    def _score_range(self, scores: list[float]) -> tuple[float, float]:
        """Without wild scores on the bad side: one diverged loss would flatten all the rest."""
        scores = scores or [0.0]
        top = max(scores) if self.history.mode == "max" else min(scores)
        wild = 1e9 * max(abs(top), 1)
        usual = statistics.median(gap for score in scores if (gap := abs(top - score)) < wild)
        # A score that is merely poor stays, however closely the leaders crowd together.
        start = abs(top - (facts.baseline_score(self.record) or top))
        reach = 20 * max(usual, abs(top) / 10, start if start < wild else 0.0) or wild
        kept = [score for score in scores if abs(top - score) <= reach]
        return min(kept), max(kept)

    def _label(self, value: Value) -> str:
        text = formatting.brief(self.record, value)
        return _text(text if len(text) <= 24 else f"{text[:8]}…{text[-15:]}")


def role(record: Record, trial: Trial) -> str:
    if trial is record.history.best:
        return "winner"
    if not trial.ended:
        return "unfinished"
    return "starting values" if trial.id == 0 and trial.state == "finished" else trial.state


def _figure(data: list[Figure], **layout: Any) -> Figure:
    return {"data": data, "layout": layout}


def _lines(name: str, lines: Iterable[Points], colour: str, width: float) -> Figure:
    points = [point for line in lines for point in (*line, (None, None))]
    return {
        "name": name,
        "legendgroup": name,
        "mode": "lines",
        "x": [x for x, _ in points],
        "y": [y for _, y in points],
        "line": {"color": colour, "width": width},
        "hoverinfo": "skip",
    }


def _thinned(trial: Trial, most: int) -> Points:
    reports = trial.curve[:: -math.ceil(len(trial.curve) / most)][::-1]
    return [(r.progress, r.score if math.isfinite(r.score) else None) for r in reports]


def _ticks(param: Param) -> Sequence[Value]:
    if param.values:
        return param.values[:: math.ceil(len(param.values) / 12)]
    if param.log:
        powers = range(math.ceil(math.log10(param.low)), math.floor(math.log10(param.high)) + 1)
        if len(powers) >= 3:
            return [10.0**power for power in powers[:: math.ceil(len(powers) / 6)]]
    return sorted({param.decode(x) for x in (-1, 0, 1)})


def _unit(seconds: float) -> tuple[int, str]:
    return (
        (3600, "hours") if seconds > 10800 else (60, "minutes") if seconds > 300 else (1, "seconds")
    )


def _text(text: str) -> str:
    """plotly.js draws a little HTML, links included."""
    return html.escape(formatting.printable(text), quote=False)
