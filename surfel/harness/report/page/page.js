"use strict";

const NEXT_ORDER = { none: "ascending", ascending: "descending", descending: "none" };
const COPIED_MILLISECONDS = 1500;

// A cell with no rank is empty, and stays last either way.
function sorted(rows, column, sign) {
  const rank = (row) => row.cells[column].dataset.rank;
  const ranked = rows.filter(rank).sort((a, b) => sign * (rank(a) - rank(b)));
  return [...ranked, ...rows.filter((row) => !rank(row))];
}

for (const table of document.querySelectorAll("#tables table")) {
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

// What lies behind a cell opens over its table, so that the reader keeps their place.
const dialog = document.querySelector("dialog");
function openDialog(...content) {
  dialog.querySelector("div").replaceChildren(...content);
  dialog.showModal();
}
dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());

for (const link of document.querySelectorAll("a[data-runs]")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const entries = link.dataset.runs.split(" ").map((run) => document.getElementById(`run-${run}`).cloneNode(true));
    for (const entry of entries) {
      entry.removeAttribute("id");
      entry.open = entries.length === 1;
    }
    openDialog(link.nextElementSibling?.content.cloneNode(true) ?? "", ...entries);
  });
}

for (const button of document.querySelectorAll("button[data-latex]")) {
  const label = button.textContent;
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(button.dataset.latex);
      button.textContent = "Copied";
      setTimeout(() => (button.textContent = label), COPIED_MILLISECONDS);
    } catch {
      // A page that is served over plain HTTP has no clipboard, so the reader copies the text.
      const text = Object.assign(document.createElement("textarea"), { value: button.dataset.latex, readOnly: true });
      openDialog(text);
      text.select();
    }
  });
}
