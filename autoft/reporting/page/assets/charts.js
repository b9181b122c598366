// Draws the figures, and finds the trial that a pointer is on.
//
// Plotly's own hover sees only the corners of a line, and prefers small markers to large ones.
// So the search for the nearest trial, and the marks on it, are done here.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const charts = new Map(); // from a chart's element to its figure

// A figure names its colours by the variables of the style sheet, so it follows the theme.
function themed(value) {
  const style = getComputedStyle(document.body);
  const revive = (key, item) => (key.endsWith("color") && style.getPropertyValue(item)) || item;
  return JSON.parse(JSON.stringify(value), revive);
}

async function draw(chart, figure) {
  const axis = { automargin: true, ticklabelstandoff: 4, zeroline: false, gridcolor: "--line" };
  const layout = {
    margin: { l: 10, r: 10, t: 12, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "--quiet" },
    paper_bgcolor: "--card",
    plot_bgcolor: "--card",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "reversed" },
    hovermode: false,
    ...figure.layout,
    xaxis: { ...axis, anchor: "free", position: 0, ...figure.layout.xaxis },
    yaxis: { ...axis, ...figure.layout.yaxis },
    yaxis2: { ...axis, ...figure.layout.yaxis2 },
  };
  const showAll = chart.closest("section").querySelector(".all-scores")?.ariaPressed === "true";
  if (showAll) layout.yaxis.range = figure.allScores;
  const data = figure.data.filter((trace) => showAll || !trace.offScale);
  const config = { responsive: true, displayModeBar: false, doubleClick: "reset", showTips: false };
  await Plotly.newPlot(chart, { ...themed({ data, layout }), config });
  charts.set(chart, figure);
}

// Where a trace lies on the screen, and how its values map to pixels there.
function frameOf(chart, trace) {
  const inStrip = trace.yaxis === "y2";
  const area = chart.querySelector(`.nsewdrag[data-subplot="${inStrip ? "xy2" : "xy"}"]`);
  const box = area.getBoundingClientRect();
  const [x0, x1] = chart.layout.xaxis.range;
  const [y0, y1] = chart.layout[inStrip ? "yaxis2" : "yaxis"].range;
  const limited = (pixel) => Math.max(Math.min(pixel, 1e6), -1e6); // for a diverged loss
  const toPixels = (x, y) => [
    limited(box.left + ((x - x0) / (x1 - x0)) * box.width),
    limited(box.bottom - ((y - y0) / (y1 - y0)) * box.height),
  ];
  const contains = ([x, y]) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
  return { box, toPixels, contains };
}

// Each visible marker, bar and piece of a line, as a segment in pixels. The topmost comes last.
function* shapes(chart) {
  for (const trace of chart.data) {
    if (!trace.trials || trace.visible === "legendonly") continue;
    const frame = frameOf(chart, trace);
    const { x, y, trials } = trace;
    const at = (index) => frame.toPixels(x[index], y[index]);
    if (trace.type === "bar") {
      for (const [index, trial] of trials.entries()) {
        const start = trace.base[index];
        const [from, to] = [start, start + x[index]].map((time) => frame.toPixels(time, y[index]));
        yield { kind: "bar", trial, frame, from, to };
      }
    } else if (trace.mode === "markers") {
      for (const [index, trial] of trials.entries()) {
        const point = at(index);
        if (y[index] === null || !frame.contains(point)) continue;
        yield { kind: "marker", trial, frame, from: point, to: point, size: trace.marker.size };
      }
    } else {
      let line = 0;
      for (let index = 1; index < x.length; index++) {
        if (x[index] === null) line++;
        else if (y[index] !== null && y[index - 1] !== null) {
          yield { kind: "line", trial: trials[line], frame, from: at(index - 1), to: at(index) };
        }
      }
    }
  }
}

function distance([x, y], { from: [x0, y0], to: [x1, y1] }) {
  const [dx, dy] = [x1 - x0, y1 - y0];
  const along = ((x - x0) * dx + (y - y0) * dy) / (dx * dx + dy * dy) || 0;
  const share = Math.max(Math.min(along, 1), 0);
  return Math.hypot(x - x0 - share * dx, y - y0 - share * dy);
}

// The trial that is drawn on top at a point, or else the nearest one within reach.
function trialAt(chart, point, reach) {
  let [onTop, nearest, least] = [null, null, reach];
  for (const shape of shapes(chart)) {
    if (!shape.frame.contains(point)) continue;
    const gap = distance(point, shape);
    const isLarge = shape.kind === "marker" && shape.size > 10;
    if (isLarge && gap <= shape.size * 0.7) onTop = shape.trial;
    // Many lines pass through a marker, and whoever points there means the marker.
    const effective = shape.kind === "marker" ? gap - shape.size / 2 : gap;
    if (effective <= least + 0.01) [nearest, least] = [shape.trial, effective];
  }
  return onTop ?? nearest;
}

function svgElement(name, attributes) {
  const element = document.createElementNS(SVG, name);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  return element;
}

// Draws one trial above a chart, in a layer of its own. A trial of null clears that layer.
function mark(chart, trial, layer) {
  chart.querySelector(`svg.${layer}`)?.remove();
  if (trial === null) return;
  const origin = chart.getBoundingClientRect();
  const overlay = svgElement("svg", { class: `overlay ${layer}` });
  for (const { kind, trial: owner, frame, from, to, size } of shapes(chart)) {
    if (owner !== trial) continue;
    const { left, top, width, height } = frame.box;
    const clip = svgElement("svg", {
      x: left - origin.left,
      y: top - origin.top,
      width,
      height,
      viewBox: `${left} ${top} ${width} ${height}`,
      class: kind,
    });
    const [[x1, y1], [x2, y2]] = [from, to];
    const drawings = {
      marker: ["circle", { cx: x1, cy: y1, r: size / 2 + 5 }],
      line: ["line", { x1, y1, x2, y2 }],
      bar: ["rect", { x: x1, y: y1 - 9, width: Math.max(x2 - x1, 2), height: 18 }],
    };
    clip.append(svgElement(...drawings[kind]));
    overlay.append(clip);
  }
  chart.append(overlay);
}
