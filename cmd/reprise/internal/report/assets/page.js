
// This file starts the page: it draws the charts, and handles links, the theme and printing.

const specs = JSON.parse(document.getElementById("charts").textContent);
const root = document.documentElement;

// fit draws the chart of a box, or resizes it. A chart in a closed fold costs nothing until that opens.
function fit(box) {
  if (!box.clientWidth || !box.checkVisibility()) return;
  if (box.figure) box.figure.resize();
  else box.figure = new Figure(box, specs[box.parentElement.dataset.chart]);
}

const sizes = new ResizeObserver((entries) => {
  requestAnimationFrame(() => entries.forEach(({ target }) => fit(target)));
});
document.querySelectorAll(".plot").forEach((box) => sizes.observe(box));
for (const fold of document.querySelectorAll(".fold")) {
  fold.addEventListener("toggle", () => fold.querySelectorAll(".plot").forEach(fit));
}

// Each link that is followed makes an entry in the history, so that the back button returns to the link.
const links = [...document.querySelectorAll("a[data-place]")];
addEventListener("popstate", ({ state }) => links[state?.link]?.focus({ preventScroll: true }));
for (const link of links) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    history.replaceState({ link: links.indexOf(link) }, "");
    history.pushState(null, "");
    const box = document.querySelector(link.hash);
    fit(box);
    box.figure.goTo(box.figure.spec.places[link.dataset.place]);
  });
  // A click anywhere in a table's row follows the row's link, unless it is on something that opens.
  link.closest("tr")?.addEventListener("click", (event) => {
    if (!event.target.closest("a, details") && getSelection().isCollapsed) link.click();
  });
}

function repaint() {
  palette.clear();
  figures.forEach(({ plot }) => plot.redraw(false));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
prefersDark.addEventListener("change", repaint);
document.getElementById("theme").addEventListener("click", () => {
  const isDark = root.dataset.theme ? root.dataset.theme === "dark" : prefersDark.matches;
  root.dataset.theme = isDark ? "light" : "dark";
  repaint();
});

// No chart can be drawn while the browser prints. So the page first takes the paper's width, with every fold open.
let closedFolds = [];
addEventListener("beforeprint", () => {
  closedFolds = [...document.querySelectorAll(".fold:not([open])")];
  closedFolds.forEach((fold) => (fold.open = true));
  root.classList.add("printing");
  // A table that is wider than the paper is made smaller, so that no word is broken.
  for (const table of document.querySelectorAll(".scroll table")) {
    table.style.zoom = Math.min(1, table.parentElement.clientWidth / table.offsetWidth);
  }
  document.querySelectorAll(".plot").forEach(fit);
  repaint();
});
addEventListener("afterprint", () => {
  closedFolds.forEach((fold) => (fold.open = false));
  root.classList.remove("printing");
  document.querySelectorAll(".scroll table").forEach((table) => (table.style.zoom = ""));
  repaint();
});
