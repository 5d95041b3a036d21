// Keeps what is in sight drawn and whole, as the reader chooses, unfolds, resizes and prints.

const NARROW_PX = 420;

const byId = (id) => document.getElementById(id);
const inSight = (selector) => [...document.querySelectorAll(selector)].filter((each) => each.checkVisibility());

/** What else must be redrawn at once when the page's layout changes. */
const refitters = [];

/** A table that is too wide for its card breaks its cells. If that is not enough, each row becomes a block. */
function fitTable(table) {
  const { paddingLeft, width } = getComputedStyle(table.parentElement);
  const room = parseFloat(width) - 2 * parseFloat(paddingLeft);
  table.classList.remove("tight", "stacked");
  if (table.offsetWidth > room && room > NARROW_PX) table.classList.add("tight");
  if (table.offsetWidth <= room) return;
  const [header, ...rows] = table.rows;
  const heading = header.querySelectorAll(".label").length - 1; // the row's own name needs no other
  for (const cell of rows.flatMap((row) => [...row.cells])) {
    if (cell.cellIndex !== heading) cell.dataset.name = header.cells[cell.cellIndex].textContent;
  }
  table.classList.add("stacked");
}

function showChosen(section) {
  const menus = [...section.querySelectorAll("[data-choice]")];
  for (const card of section.querySelectorAll("[data-when]")) {
    const when = JSON.parse(card.dataset.when);
    card.hidden = menus.some(
      ({ dataset: { choice }, selectedIndex }) => choice in when && when[choice] !== selectedIndex,
    );
  }
}

function startLayout(charts) {
  const refit = () => {
    inSight(".card:not([hidden]) > table").forEach(fitTable);
    for (const plot of inSight("[data-chart]")) fitChart(plot, charts[plot.dataset.chart]);
    for (const refitter of refitters) refitter();
  };
  for (const plot of document.querySelectorAll("[data-chart]")) {
    offerChart(plot.parentElement, charts[plot.dataset.chart]);
    // Plotly would take a swipe for the start of a zoom, and the page would not scroll.
    plot.addEventListener("touchstart", (event) => event.stopPropagation(), { capture: true, passive: true });
  }
  for (const section of document.querySelectorAll(".section")) {
    section.ontoggle = refit;
    section.onchange = () => {
      showChosen(section);
      refit();
    };
  }
  window.onresize = refit;
  window.onbeforeprint = window.onafterprint = ({ type }) => {
    document.documentElement.classList.toggle("paper", type === "beforeprint");
    refit();
  };
  refit();
}
