// What stands still: streets, buildings, radio ranges, the backhaul and the names of sites.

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

function drawRanges(view, context, sites) {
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

/** Text with a rim of the ground's colour, centred on a pixel. */
function write(context, view, text, x, y, { colour = view.colour("names"), font = "10.5px", align = "center" } = {}) {
  Object.assign(context, { font: `${font} ${PICTURE_FONT}`, textAlign: align, globalAlpha: 1, lineWidth: 3 });
  Object.assign(context, { fillStyle: colour, strokeStyle: view.colour("ground") });
  context.setLineDash([]);
  context.strokeText(text, x, y + 4);
  context.fillText(text, x, y + 4);
}

/** Each site's name above it, unless another name or site, or one of the pixels `taken`, is there. */
function drawNames(view, sites, radius, taken = []) {
  const box = (x, y, width, height) => ({ x, y, width, height });
  const meet = (one, other) =>
    Math.abs(one.x - other.x) < (one.width + other.width) / 2 &&
    Math.abs(one.y - other.y) < (one.height + other.height) / 2;
  const whole = box(view.width / 2, view.height / 2, view.width, view.height);
  const at = ({ x_m, y_m }, size) => box(view.x(x_m), view.y(y_m), size, size);
  const near = sites.filter((site) => meet(at(site, 0), whole));
  if (near.length > (view.width * view.height) / 2500) return; // they would hide the map
  const boxes = [...near.map((site) => at(site, 2 * radius)), ...taken.map(([x, y]) => box(x, y, 20, 20))];
  for (const { name, x_m, y_m } of near) {
    const sides = [-1, 1].map((side) => box(view.x(x_m), view.y(y_m) + side * (radius + 8), 6.2 * name.length, 12));
    const free = sides.find((side) => !boxes.some((other) => meet(side, other)));
    if (!free) continue;
    boxes.push(free);
    write(view.front, view, name, free.x, free.y);
  }
}
