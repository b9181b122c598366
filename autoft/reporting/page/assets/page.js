// What the reader can do on the page: select a trial, sort, copy, and show all scores.
"use strict";

const all = (selector) => [...document.querySelectorAll(selector)];
const tip = document.getElementById("tip");
const panel = document.getElementById("selected");
const rows = new Map(all("#trials tbody tr").map((row) => [Number(row.dataset.trial), row]));
const headings = all("#trials th");
let selected = null;

function element(name, ...content) {
  const made = document.createElement(name);
  made.append(...content);
  return made;
}

// A trial's title, values and notes, from its row in the table.
function describe(trial) {
  const cells = [...rows.get(trial).cells];
  const [, state, score] = cells.map((cell) => cell.textContent);
  const values = cells
    .filter((cell) => headings[cell.cellIndex].matches(".param") && cell.textContent)
    .map((cell) => `${headings[cell.cellIndex].textContent}=${cell.textContent}`);
  const notes = [...cells.at(-1).querySelectorAll("p")].map((note) => note.cloneNode(true));
  const title = element("b", `trial ${trial}, ${state}${score && `: ${score}`}`);
  return [title, element("div", ...values.map((value) => element("span", value))), ...notes];
}

function select(trial) {
  selected = trial;
  for (const chart of charts.keys()) mark(chart, trial, "selected");
  for (const row of all("tr.selected")) row.classList.remove("selected");
  panel.hidden = trial === null;
  if (trial === null) return;
  for (const row of all(`tr[data-trial="${trial}"]`)) row.classList.add("selected");
  panel.querySelector(".about").replaceChildren(...describe(trial));
  // Only the table scrolls, so that the reader stays at the chart.
  const row = rows.get(trial);
  const box = row.closest(".scroll");
  const offset = row.getBoundingClientRect().top - box.getBoundingClientRect().top;
  if (offset < 0 || offset + row.offsetHeight > box.clientHeight) box.scrollTop += offset - 60;
}

function hover(chart, event) {
  const trial = event ? trialAt(chart, [event.clientX, event.clientY], 10) : null;
  mark(chart, trial, "hovered");
  tip.hidden = trial === null;
  if (trial === null) return;
  tip.replaceChildren(...describe(trial));
  const [x, y] = [event.clientX, event.clientY];
  const fits = x + tip.offsetWidth + 30 < innerWidth;
  tip.style.left = `${Math.max(fits ? x + 16 : x - tip.offsetWidth - 16, 0)}px`;
  tip.style.top = `${Math.min(y + 12, innerHeight - tip.offsetHeight)}px`;
}

function listenTo(chart) {
  // Plotly would zoom on a swipe. It never sees a touch, so the page scrolls.
  const options = { capture: true, passive: true };
  chart.addEventListener("touchstart", (event) => event.stopPropagation(), options);
  chart.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse") hover(chart, event.buttons ? null : event);
  });
  chart.addEventListener("pointerleave", () => hover(chart, null));
  chart.addEventListener("pointerdown", (down) => {
    if (!down.target.matches(".nsewdrag")) return;
    const choose = (up) => {
      const point = [down.clientX, down.clientY];
      const moved = Math.hypot(up.clientX - point[0], up.clientY - point[1]);
      if (moved < 8) select(trialAt(chart, point, down.pointerType === "mouse" ? 10 : 20));
    };
    // During a press, Plotly covers the page with an element that is outside the chart.
    document.onpointerup = (up) => {
      document.onpointerup = null;
      choose(up);
    };
  });
}

async function show(chart, figure) {
  await draw(chart, figure);
  const markAgain = () => mark(chart, selected, "selected");
  chart.on("plotly_afterplot", markAgain);
  markAgain();
}

// Numbers come before text, and empty cells last, whichever the direction.
function sortBy(heading) {
  const table = heading.closest("table");
  const flipped = { ascending: "descending", descending: "ascending" }[heading.ariaSort];
  const order = flipped ?? heading.dataset.first ?? "ascending";
  for (const other of table.querySelectorAll("th")) other.ariaSort = null;
  heading.ariaSort = order;
  const sign = order === "ascending" ? 1 : -1;
  const entries = [...table.tBodies[0].rows].map((row) => {
    const { dataset, textContent: text } = row.cells[heading.cellIndex];
    return { row, text, number: Number(dataset.sort ?? 0), kind: dataset.sort ? 0 : text ? 1 : 2 };
  });
  entries.sort(
    (a, b) => a.kind - b.kind || sign * (a.number - b.number || a.text.localeCompare(b.text)),
  );
  table.tBodies[0].replaceChildren();
  table.tBodies[0].append(...entries.map(({ row }) => row));
  table.parentElement.scrollTop = 0;
}

// The clipboard API is missing over plain http, as on a cluster's file server.
function copy(button) {
  getSelection().selectAllChildren(button.previousElementSibling);
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
  setTimeout(() => (button.textContent = "Copy"), 2000);
}

function toggleAllScores(button) {
  button.ariaPressed = button.ariaPressed !== "true";
  for (const chart of button.closest("section").querySelectorAll(".chart")) {
    if (charts.has(chart)) show(chart, charts.get(chart));
  }
}

const ACTIONS = {
  "[data-select]": (button) => select(Number(button.dataset.select)),
  ".trials th": sortBy,
  "tr[data-trial]": (row) => select(Number(row.dataset.trial)),
  ".copy": copy,
  ".all-scores": toggleAllScores,
  "#selected .close": () => select(null),
};

document.addEventListener("click", ({ target }) => {
  const selector = Object.keys(ACTIONS).find((candidate) => target.closest?.(candidate));
  if (selector) ACTIONS[selector](target.closest(selector));
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const [chart, figure] of charts) show(chart, figure);
});

// One chart at a time, so that the answer can be read meanwhile. Drawing thousands of trials takes
// a while, so a large search draws each chart only when it comes into view.
(async () => {
  const figures = JSON.parse(document.getElementById("data").textContent);
  const start = async (chart) => {
    await show(chart, figures[chart.id]);
    listenTo(chart);
  };
  const observer = new IntersectionObserver((entries) => {
    for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
      observer.unobserve(target);
      setTimeout(() => start(target));
    }
  });
  for (const chart of all(".chart")) {
    await new Promise((resume) => setTimeout(resume));
    if (document.querySelector("main.large")) observer.observe(chart);
    else await start(chart);
  }
  document.body.dataset.drawn = "all";
})();
