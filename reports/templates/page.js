"use strict";
const all = (selector, root = document) => [...root.querySelectorAll(selector)];

document.getElementById("theme").addEventListener("click", () => {
  const settings = document.documentElement.dataset;
  const dark = settings.theme ? settings.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
  settings.theme = dark ? "light" : "dark";
});

document.getElementById("filters")?.addEventListener("input", () => {
  const words = document.getElementById("filter").value.toLowerCase().split(/\s+/);
  const unwanted = all("#filters [type=checkbox]:not(:checked)").map((box) => box.value);
  for (const item of all("[data-words]")) {
    const text = item.dataset.words.toLowerCase();
    const fits = words.every((word) => text.includes(word)) && !unwanted.includes(item.dataset.verdict);
    // The heat map keeps its shape.
    if (item.tagName === "TD") item.classList.toggle("faded", !fits);
    else item.hidden = !fits;
  }
  document.getElementById("nothing").hidden = all(".sortable tbody tr").some((row) => !row.hidden);
});

for (const button of all(".sortable thead button")) {
  button.addEventListener("click", () => {
    const heading = button.parentElement;
    const table = heading.closest("table");
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    for (const other of all("[aria-sort]", table)) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    const compare = (first, second) => {
      const [a, b] = [first, second].map((row) => row.cells[heading.cellIndex]);
      if (a.dataset.order) return a.dataset.order - b.dataset.order;
      return a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    };
    table.tBodies[0].append(...all("tbody tr", table).sort((a, b) => sign * compare(a, b)));
  });
}
