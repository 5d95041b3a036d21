// What stands still: streets, buildings, radio ranges and the backhaul; and the map of misses.

const STREET_STYLES = [
  ["path", 1.5, 0.5],
  ["street", 6, 1],
  ["main-road", 10, 1.6],
]; // colour, metres, least pixels

function circle(context, x, y, radius) {
  context.moveTo(x + radius, y);
  context.arc(x, y, radius, 0, 2 * Math.PI);
}

/** Stroke or fill, or both, whatever `trace` adds to a new path. */
function paint(context, { fill, stroke, width = 1, alpha = 1, dash = [] }, trace) {
  context.beginPath();
  trace();
  Object.assign(context, { globalAlpha: alpha, lineWidth: width, fillStyle: fill, strokeStyle: stroke });
  context.setLineDash(dash);
  if (fill) context.fill();
  if (stroke) context.stroke();
}

function traceLink(context, view, from, to) {
  context.moveTo(view.x(from.x_m), view.y(from.y_m));
  context.lineTo(view.x(to.x_m), view.y(to.y_m));
}

/** Draws the chosen lines that are in sight. */
function paintLines(context, view, { x_m, y_m, starts }, style, chosen = () => true) {
  const [left, top] = view.metres(-20, -20);
  const [right, bottom] = view.metres(view.width + 20, view.height + 20);
  const side = (i) => (x_m[i] < left) | ((x_m[i] > right) << 1) | ((y_m[i] < bottom) << 2) | ((y_m[i] > top) << 3);
  paint(context, style, () => {
    for (let line = 0; line < starts.length - 1; line++) {
      let outside = 15;
      for (let i = starts[line]; outside && i < starts[line + 1]; i++) outside &= side(i);
      if (outside || !chosen(line)) continue;
      context.moveTo(view.x(x_m[starts[line]]), view.y(y_m[starts[line]]));
      for (let i = starts[line] + 1; i < starts[line + 1]; i++) context.lineTo(view.x(x_m[i]), view.y(y_m[i]));
    }
  });
}

function drawGround(view, { ground, bounds_m: [left, bottom, right, top] }) {
  const context = view.cleared(view.back);
  if (!ground) {
    const box = [view.x(left), view.y(top), (right - left) * view.scale, (top - bottom) * view.scale];
    paint(context, { fill: view.colour("building"), alpha: 0.5 }, () => context.rect(...box));
    return;
  }
  if (ground.buildings) paintLines(context, view, ground.buildings, { fill: view.colour("building") });
  STREET_STYLES.forEach(([name, width_m, least], rank) => {
    const style = { stroke: view.colour(name), width: Math.max(width_m * view.scale, least) };
    paintLines(context, view, ground.streets, style, (street) => ground.streets.rank[street] === rank);
  });
}

function drawRanges(view, sites) {
  const context = view.back;
  const colour = view.colour("coverage");
  const trace = (site) => circle(context, view.x(site.x_m), view.y(site.y_m), site.range_m * view.scale);
  const rsus = sites.filter((site) => !site.is_station);
  paint(context, { fill: colour, alpha: 0.08 }, () => rsus.forEach(trace));
  paint(context, { stroke: colour, alpha: 0.16 }, () => rsus.forEach(trace));
  paint(context, { stroke: colour, alpha: 0.3, dash: [3, 6] }, () =>
    sites.filter((site) => site.is_station).forEach(trace),
  );
}

function drawBackhaul(view, sites) {
  paint(view.back, { stroke: view.colour("backhaul"), alpha: 0.6, width: 1.3 }, () => {
    for (const site of sites) for (const other of site.links) traceLink(view.back, view, site, sites[other]);
  });
}

function showMisses(element, recording) {
  const { x_m, y_m, radius_m, tasks, missed, top_share } = recording.misses;
  const cells = Array.from(x_m, (_, index) => ({ index, x_m: x_m[index], y_m: y_m[index] }));
  document.getElementById("top-share").textContent = `${top_share < 1 ? "≥" : ""}${figure(100 * top_share, "%")}`;
  const view = new View(element, recording.bounds_m, {
    redraw() {
      drawGround(view, recording);
      const context = view.cleared(view.front);
      for (const { index } of cells) {
        const style = { fill: view.shade(missed[index] / tasks[index] / top_share), alpha: 0.9 };
        const radius = Math.max(radius_m[index] * view.scale, 1.2);
        paint(context, style, () => circle(context, view.x(x_m[index]), view.y(y_m[index]), radius));
      }
      paint(context, { stroke: view.colour("site"), width: 1.5 }, () => {
        for (const site of recording.sites)
          if (!site.is_station) circle(context, view.x(site.x_m), view.y(site.y_m), 4);
      });
    },
    describe(x, y) {
      const cell = view.nearest(cells, x, y, Math.max(10, radius_m[0] * view.scale));
      const street = recording.streetNear(...view.metres(x, y), 12 / view.scale);
      const counts = cell && `${figure(missed[cell.index])} of ${figure(tasks[cell.index])} tasks missed`;
      return [counts, street].filter(Boolean).join(", ");
    },
  });
}
