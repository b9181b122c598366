// Draws the figures, and finds the trial that a pointer is on.
//
// Plotly's own hover sees only the corners of a line, and prefers small markers to large ones.
// So the search for the trials at a point, and the marks on them, are done here.
"use strict";

const SVG = "http://www.w3.org/2000/svg";
const charts = new Map(); // from a chart's element to its figure

// A figure names its colours by the variables of the style sheet, so it follows the theme.
function themed(value) {
  const style = getComputedStyle(document.body);
  const revive = (key, item) => (key.endsWith("color") && style.getPropertyValue(item)) || item;
  return JSON.parse(JSON.stringify(value), revive);
}

// From the bottom: lines, markers, and then the bold lines and their markers.
const height = (trace) => 2 * Boolean(trace.bold) + (trace.mode === "markers");

async function draw(chart, figure) {
  let { data, layout } = figure;
  if (figure.allScores && chart.closest("section").querySelector("[aria-pressed=true]")) {
    data = [...data.filter((trace) => trace.mode === "lines"), ...figure.allScores.data];
    layout = { ...layout, ...figure.allScores.layout };
  }
  data.sort((a, b) => height(a) - height(b));
  const axis = { automargin: true, ticklabelstandoff: 4, zeroline: false, gridcolor: "--line" };
  layout = {
    margin: { l: 10, r: 14, t: 12, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "--quiet" },
    paper_bgcolor: "--card",
    plot_bgcolor: "--card",
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "reversed" },
    hovermode: false,
    ...layout,
    xaxis: { ...axis, anchor: "free", position: 0, ...layout.xaxis },
    yaxis: { ...axis, ...layout.yaxis },
    yaxis2: { ...axis, ...layout.yaxis2 },
  };
  const config = { responsive: true, displayModeBar: false, doubleClick: false, showTips: false };
  await Plotly.newPlot(chart, { ...themed({ data, layout }), config });
  charts.set(chart, figure);
}

// What the axes show, as text to compare.
function view({ layout }) {
  return [layout.xaxis, layout.yaxis].map((axis) => axis.autorange || axis.range).join();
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

// Each visible marker and piece of a line, as a segment in pixels. The topmost comes last.
function* shapes(chart) {
  for (const trace of chart.data) {
    if (!trace.trials || trace.visible === "legendonly") continue;
    const frame = frameOf(chart, trace);
    const { x, y, trials, mode } = trace;
    const at = (index) => frame.toPixels(x[index], y[index]);
    if (mode === "markers") {
      const radius = trace.marker.size / 2;
      for (const [index, trial] of trials.entries()) {
        const point = at(index);
        if (frame.contains(point)) yield { mode, trial, frame, radius, from: point, to: point };
      }
    } else {
      const radius = trace.line.width / 2;
      let line = 0;
      for (let index = 1; index < x.length; index++) {
        if (x[index] === null) line++;
        else if (y[index] !== null && y[index - 1] !== null) {
          yield { mode, trial: trials[line], frame, radius, from: at(index - 1), to: at(index) };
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

// The trials at a point, from the top. Where it is on none, those at the nearest place in reach.
// `size` is the pointer's own radius.
function trialsAt(chart, point, size) {
  const near = [];
  for (const shape of shapes(chart)) {
    const gap = Math.max(distance(point, shape) - shape.radius - size, 0);
    if (gap < 8 + 2 * size && shape.frame.contains(point)) near.push({ ...shape, gap });
  }
  const [top] = near.reverse().sort((a, b) => a.gap - b.gap);
  const stack = near.filter(({ mode, gap }) => mode === top.mode && gap <= top.gap + 1);
  return [...new Set(stack.map((shape) => shape.trial))];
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
  for (const { mode, trial: owner, frame, radius, from, to } of shapes(chart)) {
    if (owner !== trial) continue;
    const { left, top, width, height } = frame.box;
    const clip = svgElement("svg", {
      x: left - origin.left,
      y: top - origin.top,
      width,
      height,
      viewBox: `${left} ${top} ${width} ${height}`,
      class: mode,
    });
    const [[x1, y1], [x2, y2]] = [from, to];
    if (mode === "lines") clip.append(svgElement("line", { x1, y1, x2, y2 }));
    else clip.append(svgElement("circle", { cx: x1, cy: y1, r: radius + 5 }));
    overlay.append(clip);
  }
  chart.append(overlay);
}
