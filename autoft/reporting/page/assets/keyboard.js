// A table or a list of trials is one tab stop, with the arrow keys within. The focus stays in sight.
"use strict";

const all = (selector, within = document) => [...within.querySelectorAll(selector)];
const GROUPS = ".trials, p:not(.trials p):has([data-select])";
const CONTROLS = "button, summary";
const ROW_STEPS = { ArrowUp: -1, ArrowDown: 1, PageUp: -10, PageDown: 10, Home: -1e9, End: 1e9 };
const SIDE_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

function oneTabStop(group, stop = group.querySelector(CONTROLS)) {
  for (const control of all(":is(button, summary):not([tabindex='-1'])", group)) {
    control.tabIndex = -1;
  }
  if (stop) stop.tabIndex = 0;
}

// Scrolls it out from under a table's heading and the trial's panel.
function revealFocus() {
  const focused = document.querySelector("main :focus-visible:not(.chart)");
  if (!focused) return;
  const heading = focused.closest("tbody")?.previousElementSibling;
  focused.style.scrollMarginTop = `${(heading?.offsetHeight ?? 0) + 6}px`;
  const panel = document.getElementById("selected");
  document.documentElement.style.scrollPaddingBottom = `${panel.offsetHeight + 16}px`;
  focused.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function step(items, from, by) {
  return items[Math.max(Math.min(items.indexOf(from) + by, items.length - 1), 0)];
}

// Up and down lead to another row, left and right to another control in the same one.
function neighbour(control, key) {
  const [group, row] = [control.closest(GROUPS), control.closest("tr")];
  if (group && key in SIDE_STEPS) return step(all(CONTROLS, row ?? group), control, SIDE_STEPS[key]);
  if (!(group && key in ROW_STEPS)) return null;
  if (!row) return step(all(CONTROLS, group), control, ROW_STEPS[key]);
  return step(all("tr:has(button)", group), row, ROW_STEPS[key]).querySelector(CONTROLS);
}

document.addEventListener("keydown", (event) => {
  if (event.altKey || event.metaKey) return; // the browser's own "back" and "forward"
  const next = neighbour(event.target, event.key);
  if (!next || (next === event.target && event.key in SIDE_STEPS)) return; // the table scrolls
  event.preventDefault();
  next.focus({ preventScroll: !next.closest("#selected") });
});
document.addEventListener("focusin", ({ target }) => {
  if (target.closest(GROUPS)) oneTabStop(target.closest(GROUPS), target);
  revealFocus();
});
for (const group of all(GROUPS)) oneTabStop(group);
