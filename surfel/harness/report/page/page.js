"use strict";

const NEXT_ORDER = { none: "ascending", ascending: "descending", descending: "none" };
const MOST_OPEN_RUNS = 3;

// A column that has numbers sorts by them, and any other by its words. What is missing stays last either way.
function sorted(rows, column, sign) {
  const numeric = rows.some((row) => "value" in row.cells[column].dataset);
  const key = (row) => (numeric ? row.cells[column].dataset.value : row.cells[column].textContent);
  const compare = numeric ? (a, b) => a - b : new Intl.Collator("en", { numeric: true }).compare;
  const present = rows.filter(key).sort((a, b) => sign * compare(key(a), key(b)));
  return [...present, ...rows.filter((row) => !key(row))];
}

for (const table of document.querySelectorAll("table")) {
  const body = table.tBodies[0];
  const rows = [...body.rows];
  const headings = table.querySelectorAll("th");
  headings.forEach((heading, column) =>
    heading.addEventListener("click", () => {
      const order = NEXT_ORDER[heading.getAttribute("aria-sort") ?? "none"];
      headings.forEach((other) => other.setAttribute("aria-sort", other === heading ? order : "none"));
      body.append(...(order === "none" ? rows : sorted(rows, column, order === "ascending" ? 1 : -1)));
    }),
  );
}

// A cell's runs open over its table, so that the reader keeps their place.
const dialog = document.querySelector("dialog");
document.addEventListener("click", (event) => {
  const link = event.target.closest("a[data-runs]");
  if (!link) return;
  event.preventDefault();
  const entries = link.dataset.runs.split(" ").map((run) => document.getElementById(`run-${run}`).cloneNode(true));
  for (const entry of entries) {
    entry.removeAttribute("id");
    entry.open = entries.length <= MOST_OPEN_RUNS;
  }
  dialog.querySelector("div").replaceChildren(...entries);
  dialog.showModal();
});
