
// A click on a column's header, or Enter or the space bar on it, sorts up, then down, and then restores the order.
(() => {
  const units = { ns: 1, "µs": 1e3, ms: 1e6, s: 1e9, k: 1e3, M: 1e6, G: 1e9 };
  const keyOf = (text) => {
    const clock = /^(?:(\d+)h)?(\d+)m(\d+)s$/.exec(text);
    if (clock) return ((clock[1] ?? 0) * 3600 + clock[2] * 60 + +clock[3]) * units.s;
    const found = /^(?:about |[~<>+])?(-?[\d,]*\.?\d+) ?(ns|µs|ms|s|k|M|G)?(?![a-wyzA-Z\d_-])/.exec(text);
    return found ? found[1].replaceAll(",", "") * (units[found[2]] ?? 1) : text;
  };
  // Numbers come before words, whichever the direction.
  const compare = (a, b, direction) =>
    typeof a !== typeof b ? (typeof a === "number" ? -1 : 1) : direction * (typeof a === "number" ? a - b : a.localeCompare(b, "en", { numeric: true }));

  // groupsOf returns each row that is no part of another, together with the indented rows below it.
  function groupsOf(rows) {
    const groups = [];
    for (const row of rows) {
      if (groups.length > 0 && row.cells[0]?.classList.contains("inner")) groups.at(-1).parts.push(row);
      else groups.push({ row, parts: [] });
    }
    return groups;
  }

  // sorted returns the rows in the order of a column, with each part still under its whole.
  function sorted(rows, column, direction) {
    const key = (row) => keyOf(row.cells[column]?.textContent ?? "");
    const order = (a, b) => compare(key(a), key(b), direction);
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
        body.append(...(direction ? sorted(original, column, direction) : original));
      });
      header.addEventListener("keydown", (event) => {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        header.click();
      });
    });
  }
})();
