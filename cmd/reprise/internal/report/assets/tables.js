
// A click on a column's header, or Enter or the space bar on it, sorts up, then down, and then restores the order.

const UNITS = { ns: 1, µs: 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9 };

// sortKeyOf returns the number that a cell's text begins with, or else the text.
function sortKeyOf(text) {
  const clock = /^(?:(\d+)h)?(\d+)m(\d+)s$/.exec(text);
  if (clock) {
    const [, hours = 0, minutes, seconds] = clock;
    return (hours * 3600 + minutes * 60 + Number(seconds)) * UNITS.s;
  }
  const number = /^(?:about |[~<>+])?(-?[\d,]*\.?\d+) ?(ns|µs|ms|s|k|M|G)?(?![a-wyzA-Z\d_-])/.exec(text);
  return number ? number[1].replaceAll(",", "") * (UNITS[number[2]] ?? 1) : text;
}

// compareKeys puts numbers before words, whichever the direction.
function compareKeys(a, b, direction) {
  if (typeof a !== typeof b) return typeof a === "number" ? -1 : 1;
  return direction * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));
}

// groupsOf returns each row that is no part of another, together with the indented rows below it.
function groupsOf(rows) {
  const groups = [];
  for (const row of rows) {
    if (groups.length > 0 && row.cells[0]?.classList.contains("inner")) groups.at(-1).parts.push(row);
    else groups.push({ row, parts: [] });
  }
  return groups;
}

// sortedRows returns the rows in the order of a column, with each part still under its whole.
function sortedRows(rows, column, direction) {
  const key = (row) => sortKeyOf(row.cells[column]?.textContent ?? "");
  const order = (a, b) => compareKeys(key(a), key(b), direction);
  const groups = groupsOf(rows).sort((a, b) => order(a.row, b.row));
  return groups.flatMap((group) => [group.row, ...group.parts.sort(order)]);
}

for (const table of document.querySelectorAll("table:has(thead)")) {
  const body = table.tBodies[0];
  const original = [...body.rows];
  const headers = [...table.tHead.rows[0].cells];
  headers.forEach((header, column) => {
    header.addEventListener("click", () => {
      const direction = { null: 1, ascending: -1, descending: 0 }[header.ariaSort];
      headers.forEach((other) => (other.ariaSort = null));
      header.ariaSort = ["descending", null, "ascending"][direction + 1];
      body.append(...(direction ? sortedRows(original, column, direction) : original));
    });
    header.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== " ") return;
      event.preventDefault();
      header.click();
    });
  });
}
