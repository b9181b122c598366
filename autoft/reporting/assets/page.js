"use strict";

function draw(id, { data, layout }, tips) {
  for (const trace of data) {
    if (trace.trials) trace.hovertext = trace.trials.map((trial) => tips[trial]);
  }
  const axis = { automargin: true, zeroline: false, gridcolor: "#edf0f4" };
  const common = {
    height: 330,
    margin: { l: 10, r: 10, t: 12, b: 10 },
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#4f5a69" },
    showlegend: true,
    legend: { orientation: "h", x: 0, y: 1.02, yanchor: "bottom", traceorder: "reversed" },
    hovermode: "closest",
    hoverlabel: { bgcolor: "white", align: "left", font: { color: "#1d2633" } },
  };
  const axes = { xaxis: { ...axis, ...layout.xaxis }, yaxis: { ...axis, ...layout.yaxis } };
  const config = { responsive: true, displayModeBar: false };
  return Plotly.newPlot(id, data, { ...common, ...layout, ...axes }, config);
}

// Numbers come before text, and empty cells last, whichever the direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const sign = heading.ariaSort === "ascending" ? -1 : 1;
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const entries = [...table.tBodies[0].rows].map((row) => {
    const { dataset, textContent: text } = row.cells[heading.cellIndex];
    return { row, text, number: Number(dataset.sort ?? 0), kind: dataset.sort ? 0 : text ? 1 : 2 };
  });
  entries.sort(
    (a, b) => a.kind - b.kind || sign * (a.number - b.number || a.text.localeCompare(b.text)),
  );
  table.tBodies[0].replaceChildren(...entries.map(({ row }) => row));
}

for (const heading of document.querySelectorAll("#trials th")) {
  heading.addEventListener("click", () => sortBy(heading));
}

// One chart at a time, so that the answer can be read while a large search is drawn.
(async () => {
  const { figures, tips } = JSON.parse(document.getElementById("data").textContent);
  for (const [id, figure] of Object.entries(figures)) {
    await new Promise((resume) => setTimeout(resume));
    await draw(id, figure, tips);
  }
  document.body.dataset.drawn = "all";
})();
