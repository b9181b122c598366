// What the reader can do on the page: select a trial, zoom, sort, copy, and show all scores.
"use strict";

const tip = document.getElementById("tip");
const panel = document.getElementById("selected");
const rows = new Map(all("#trials tbody tr").map((row) => [Number(row.dataset.trial), row]));
const headings = all("#trials th");
let selected = null;
let opener = null; // it had the focus before the panel did

function element(name, ...content) {
  const made = document.createElement(name);
  made.append(...content);
  return made;
}

function button(text, attributes) {
  const made = element("button", text);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// A trial's title, values and notes, from its row in the table.
function describe(trial) {
  const cells = [...rows.get(trial).cells];
  const [, state, score] = cells.map((cell) => cell.textContent);
  const values = cells
    .filter((cell) => headings[cell.cellIndex].matches(".detail") && cell.textContent)
    .map((cell) => `${headings[cell.cellIndex].textContent}=${cell.textContent}`);
  const notes = [...cells.at(-1).querySelectorAll("p")].map((note) => note.cloneNode(true));
  const title = element("b", `trial ${trial}, ${state}${score && `: ${score}`}`);
  return [title, element("div", ...values.map((value) => element("span", value))), ...notes];
}

function stackLinks(stack) {
  const link = (trial) => button(trial, { "data-select": trial, "aria-current": trial === selected });
  const list = element("p", `${stack.length} trials lie here: `, ...stack.map(link));
  list.className = "stack";
  oneTabStop(list, list.querySelector("[aria-current=true]"));
  return list;
}

// `stack` holds the trials that lie at the same place in a chart.
function select(trial, stack = []) {
  const inPanel = panel.contains(document.activeElement);
  selected = trial;
  for (const chart of charts.keys()) mark(chart, trial, "selected");
  for (const row of all("tr.selected")) row.classList.remove("selected");
  panel.hidden = trial === null;
  if (panel.hidden && inPanel) opener?.focus({ preventScroll: true });
  if (panel.hidden) return;
  for (const row of all(`tr[data-trial="${trial}"]`)) row.classList.add("selected");
  const choices = stack.length > 1 ? [stackLinks(stack)] : [];
  panel.querySelector(".about").replaceChildren(...describe(trial), ...choices);
  if (inPanel) panel.querySelector("[aria-current=true], .close").focus();
  showRow(rows.get(trial));
}

function follow(link) {
  const stack = link.matches(".stack *") ? all(".stack button") : [];
  const trials = stack.map((other) => Number(other.dataset.select));
  select(Number(link.dataset.select), trials);
}

// Only the table scrolls, so that the reader stays at the chart. Within it, the focus follows.
function showRow(row) {
  const [box, link] = [row.closest(".scroll"), row.querySelector("button")];
  const offset = row.getBoundingClientRect().top - box.getBoundingClientRect().top;
  const top = box.querySelector("thead").offsetHeight;
  if (offset < top || offset + row.offsetHeight > box.clientHeight) box.scrollTop += offset - top;
  if (box.contains(document.activeElement) && !row.matches(":focus-within")) link.focus();
  oneTabStop(box.firstChild, link);
  revealFocus();
}

function hover(chart, event) {
  const [trial = null, ...others] = event ? trialsAt(chart, [event.x, event.y], 1) : [];
  mark(chart, trial, "hovered");
  tip.hidden = trial === null;
  if (trial === null) return;
  tip.replaceChildren(...describe(trial));
  if (others.length) tip.append(element("p", `And ${others.length} more here: click to choose`));
  const fits = event.x + tip.offsetWidth + 30 < innerWidth;
  tip.style.left = `${Math.max(fits ? event.x + 16 : event.x - tip.offsetWidth - 16, 0)}px`;
  tip.style.top = `${Math.min(event.y + 12, innerHeight - tip.offsetHeight)}px`;
}

function listenTo(chart) {
  // Plotly would zoom on a swipe. It never sees a touch, so the page scrolls.
  const options = { capture: true, passive: true };
  chart.addEventListener("touchstart", (event) => event.stopPropagation(), options);
  // The click that follows a tap would press the panel that has just opened under the finger.
  chart.addEventListener("touchend", (event) => {
    if (event.cancelable && event.target.matches(".nsewdrag")) event.preventDefault();
  });
  chart.addEventListener("pointermove", (event) => {
    if (event.pointerType === "mouse") hover(chart, event.buttons ? null : event);
  });
  chart.addEventListener("pointerleave", () => hover(chart, null));
  chart.addEventListener("pointerdown", (down) => {
    if (!down.target.matches(".nsewdrag")) return;
    // During a press, Plotly covers the page with an element that is outside the chart.
    document.onpointerup = (up) => {
      document.onpointerup = null;
      chart.focus({ preventScroll: true });
      if (Math.hypot(up.x - down.x, up.y - down.y) >= 8) return;
      const stack = trialsAt(chart, [down.x, down.y], down.pointerType === "mouse" ? 1 : 5);
      if (stack.length) select(stack[0], stack);
    };
  });
  // A double click leaves the zoom, and is no choice of a trial.
  let before = null;
  const countClicks = (event) => {
    if (event.detail === 1) before = selected;
    if (event.detail === 1 || !event.target.matches(".nsewdrag") || !isZoomed(chart)) return;
    event.stopPropagation();
    document.onpointerup = null;
    select(before);
    unzoom(chart);
  };
  chart.addEventListener("mousedown", countClicks, options);
}

const isZoomed = (chart) => view(chart) !== chart.dataset.whole;

async function show(chart, figure) {
  await draw(chart, figure);
  chart.dataset.whole = view(chart);
  const refresh = () => {
    mark(chart, selected, "selected");
    chart.querySelector(".unzoom").hidden = !isZoomed(chart);
  };
  chart.on("plotly_afterplot", refresh);
  refresh();
}

function unzoom(chart) {
  chart.focus({ preventScroll: true });
  show(chart, charts.get(chart));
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
  "[data-select]": follow,
  "th:has(button)": sortBy,
  "tr[data-trial]": (row) => select(Number(row.dataset.trial)),
  ".unzoom": (button) => unzoom(button.parentElement),
  ".copy": copy,
  ".all-scores": toggleAllScores,
  "#selected .close": () => select(null),
};

document.addEventListener("click", ({ target }) => {
  const selector = Object.keys(ACTIONS).find((candidate) => target.closest?.(candidate));
  if (selector) ACTIONS[selector](target.closest(selector));
});
document.addEventListener("keydown", ({ key }) => key === "Escape" && select(null));
document.addEventListener("focusin", ({ target }) => {
  if (!panel.contains(target)) opener = target;
});
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => {
  for (const [chart, figure] of charts) show(chart, figure);
});

// In a narrow column, a long name breaks after an underscore or a slash.
for (const cell of all(".trials :is(th, td, th button)")) {
  const parts = cell.childElementCount ? [] : cell.textContent.split(/(?<=[_/])/);
  if (parts.length > 1) cell.replaceChildren(...parts.flatMap((part) => [part, element("wbr")]));
}

// One chart at a time, so that the answer can be read meanwhile. Drawing thousands of trials takes
// a while, so a large search draws each chart only when it comes into view.
(async () => {
  const figures = JSON.parse(document.getElementById("data").textContent);
  const start = async (chart) => {
    chart.append(button("Reset zoom", { class: "unzoom", hidden: "" }));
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
