"use strict";

// Pointing at a mark lights every mark of the same layers, and shows its details.
const tip = document.getElementById("tip");
const layersOf = (mark) => mark?.dataset.layers.match(/\d+/g) ?? [];
const marksOf = (mark) => [
  ...layersOf(mark).flatMap((key) => [...document.querySelectorAll(`[data-layers~="${key}"]`)]),
  ...(mark ? [mark] : []),
];

function light(style, mark) {
  for (const old of document.querySelectorAll(`.${style}`)) old.classList.remove(style);
  for (const each of marksOf(mark)) each.classList.add(style);
}

function line(text) {
  const element = document.createElement("p");
  element.textContent = text;
  return element;
}

document.addEventListener("pointerover", ({ target }) => {
  const mark = target.closest("[data-tip]");
  light("lit", mark);
  tip.hidden = !mark;
  if (mark) tip.replaceChildren(...mark.dataset.tip.split("\n").map(line));
});

document.addEventListener("pointermove", ({ clientX, clientY }) => {
  const gap = 16;
  const beside = (at, size, room) => Math.max(at + size + 2 * gap < room ? at + gap : at - gap - size, 0);
  tip.style.left = `${beside(clientX, tip.offsetWidth, innerWidth)}px`;
  tip.style.top = `${beside(clientY, tip.offsetHeight, innerHeight)}px`;
});

// A click keeps the marks lit, since the drawings and a long table do not fit on one screen.
document.addEventListener("click", ({ target }) => {
  if (target.closest("button")) return;
  const mark = target.closest("[data-tip]");
  light("pinned", mark);
  if (mark?.closest("svg")) document.querySelector("tr.pinned")?.scrollIntoView({ block: "nearest" });
});

const table = document.querySelector("table");
const headings = [...table.tHead.rows[0].cells];

function compare(a, b) {
  if ("value" in a.dataset) return a.dataset.value - b.dataset.value;
  return a.textContent.localeCompare(b.textContent, "en", { numeric: true });
}

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const was = heading.getAttribute("aria-sort");
    const descends = was ? was === "ascending" : heading.classList.contains("amount");
    for (const each of headings) each.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", descends ? "descending" : "ascending");
    const rows = [...table.tBodies[0].rows];
    rows.sort((a, b) => compare(a.cells[column], b.cells[column]) * (descends ? -1 : 1));
    table.tBodies[0].append(...rows);
  });
});
