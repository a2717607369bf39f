for (const heading of document.querySelectorAll("th:has(button)")) {
  heading.onclick = () => {
    const table = heading.closest("table"), sign = heading.ariaSort === "ascending" ? -1 : 1;
    const text = (row) => row.cells[heading.cellIndex].textContent.replaceAll(",", "");
    const order = (a, b) => (isNaN(a - b) ? a.localeCompare(b) : a - b);
    table.tBodies[0].append(...[...table.tBodies[0].rows].sort((a, b) => sign * order(text(a), text(b))));
    for (const other of table.querySelectorAll("th")) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  };
}
