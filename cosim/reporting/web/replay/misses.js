// The map of where tasks missed.

function drawMisses(view, recording) {
  const { x_m, y_m, radius_m, tasks, missed, top_share } = recording.misses;
  drawGround(view, recording);
  const context = view.cleared(view.front);
  x_m.forEach((_, cell) => {
    const style = { fill: view.shade(missed[cell] / tasks[cell] / top_share), alpha: 0.9 };
    const radius = Math.max(radius_m[cell] * view.scale, 1.2);
    paint(context, style, () => circle(context, view.x(x_m[cell]), view.y(y_m[cell]), radius));
  });
  const rsus = recording.sites.filter((site) => !site.is_station && !site.is_uav);
  paint(context, { stroke: view.colour("site"), width: 1.5 }, () => {
    for (const site of rsus) circle(context, view.x(site.x_m), view.y(site.y_m), 4);
  });
  drawNames(view, rsus, 4, drawRanks(view, recording.worst_places));
}

/** Each place's rank, at the end of a line that points away from the others. Returns where the ranks stand. */
function drawRanks(view, places) {
  const [context, colour] = [view.front, view.colour("chosen")];
  const points = places.map(({ x_m, y_m }) => [view.x(x_m), view.y(y_m)]);
  const ranks = [];
  for (const [index, [x, y]] of points.entries()) {
    const edge = ([left, top]) => Math.min(left, top, view.width - left, view.height - top);
    const room = (spot) =>
      Math.min(
        2 * edge(spot),
        ...[...points, ...ranks].map((each) => Math.hypot(each[0] - spot[0], each[1] - spot[1])),
      );
    const spots = [24, 44].flatMap((far) =>
      Array.from({ length: 12 }, (_, turn) => [x + far * Math.cos(turn * 0.524), y + far * Math.sin(turn * 0.524)]),
    );
    const spot = spots.find((each) => room(each) > 20) ?? spots[0];
    ranks.push(spot);
    paint(context, { stroke: colour }, () => [[x, y], spot].forEach((end) => context.lineTo(...end)));
    paint(context, { fill: view.colour("ground"), stroke: colour, width: 1.5 }, () => circle(context, ...spot, 9));
    write(context, view, `${index + 1}`, ...spot, { colour, font: "bold 11px" });
  }
  return ranks;
}

function showMisses(element, recording) {
  const { x_m, y_m, radius_m, tasks, missed, top_share } = recording.misses;
  const cells = Array.from(x_m, (_, index) => ({ index, x_m: x_m[index], y_m: y_m[index] }));
  byId("top-share").textContent = `${top_share < 1 ? "≥" : ""}${figure(100 * top_share, "%")}`;
  const view = new View(element, recording.bounds_m, {
    draw: (sheet) => drawMisses(sheet, recording),
    redraw: () => drawMisses(view, recording),
    name: () => "Where tasks missed",
    describe(x, y) {
      const site = recording.sites.indexOf(view.nearest(recording.sites, x, y, 5));
      if (site >= 0 && !recording.sites[site].is_uav) return recording.siteName(site);
      const cell = view.nearest(cells, x, y, Math.max(10, radius_m[0] * view.scale));
      const street = recording.streetNear(...view.metres(x, y), 12 / view.scale);
      const counts = cell && `${figure(missed[cell.index])} of ${figure(tasks[cell.index])} tasks missed`;
      return [counts, street].filter(Boolean).join(", ");
    },
  });
  view.redraw();
}
