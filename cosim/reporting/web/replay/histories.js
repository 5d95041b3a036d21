// What stands beside the map: a title, a line about the present moment, and charts with a value for each frame.
// A saved chart names its `subject`.

const [BLUE, ORANGE, GREEN, VIOLET, GREY] = ["#2166c4", "#e08214", "#14917a", "#8155c6", "#6b7787"];

// What is known of each server, as [title, unit, scale]. Agents' own columns keep their names.
const MEASURES = new Map([
  ["load", ["Load", "%", 100]],
  ["missed_tasks", ["Missed tasks", "", 1]],
  ["cache_misses", ["Cache misses", "", 1]],
  ["cpu_use", ["CPU use", "%", 100]],
  ["bandwidth_use", ["Bandwidth use", "%", 100]],
  ["waiting_tasks", ["Waiting tasks", "", 1]],
  ["backlog_cycles", ["Backlog", "Gcycles", 1e-9]],
]);

/** The servers' measures, ours first, each with its title, unit and range. */
function describedMeasures({ servers: { measures } }) {
  const order = [...new Set([...MEASURES.keys(), ...measures.map(({ name }) => name)])];
  return order
    .flatMap((wanted) => measures.filter(({ name }) => name === wanted))
    .map(({ name, values }) => {
      const [title, unit, scale] = MEASURES.get(name) ?? [name, "", 1];
      const finite = values.filter(Number.isFinite);
      const least = finite.reduce((one, other) => Math.min(one, other), 0);
      const most = finite.reduce((one, other) => Math.max(one, other), unit === "%" ? 1 : 0) || 1;
      return { title, unit, scale, values, least, most };
    });
}

function stripOf(recording, title, unit, colour, valueAt, extra = {}) {
  const x = recording.rowsAt.map((_, frame) => recording.seconds(frame));
  const y = x.map((_, frame) => valueAt(frame)).map((value) => (Number.isFinite(value) ? value : null));
  return {
    title,
    unit,
    kind: "lines",
    x_label: "Simulation time (s)",
    from_zero: true,
    series: [{ name: title, x, y, colour }],
    ...extra,
  };
}

function runHistory(recording, charts) {
  const about = (frame) =>
    frame === recording.frames - 1
      ? "The charts of tasks leave out the last step, which holds all that ended after the run."
      : "Click a device or a server for its own history.";
  return { title: "The whole run", about, charts };
}

function deviceHistory(recording, { device, rows }) {
  const { tracks, sites } = recording;
  const rowAt = new Map(rows.map((row) => [tracks.frame[row], row]));
  const strip = (title, unit, colour, value) =>
    stripOf(recording, title, unit, colour, (frame) => value(rowAt.get(frame)));
  const total = (column) => figure(rows.reduce((sum, row) => sum + column[row], 0));
  const tasks = `${total(tracks.missed)} of its ${total(tracks.tasks)} tasks missed`;
  const sorts = [tracks.kinds[tracks.kind[rows[0]]], tracks.classes[tracks.class[rows[0]]]];
  return {
    subject: tracks.names[device],
    title: `${tracks.names[device]} (${[...new Set(sorts)].filter(Boolean).join(", ")})`,
    about(frame) {
      const row = rowAt.get(frame);
      if (row === undefined) return `${tasks} · not on the map now`;
      const link = tracks.site[row] < 0 ? "out of coverage" : `served by ${sites[tracks.site[row]].name}`;
      const peer = tracks.peer[row] >= 0 && `offloads to ${recording.deviceName(tracks.peer[row])}`;
      return [tasks, link, peer, recording.streetNear(tracks.x_m[row], tracks.y_m[row], 15)]
        .filter(Boolean)
        .join(" · ");
    },
    charts: [
      strip("Mean response time", "ms", BLUE, (row) => 1000 * tracks.response_s[row]),
      strip("Success rate", "%", GREEN, (row) => 100 * (1 - tracks.missed[row] / tracks.tasks[row])),
      strip("Uplink SINR", "dB", ORANGE, (row) => tracks.sinr_db[row]),
      strip("Speed", "m/s", VIOLET, (row) => tracks.speed_mps[row]),
      ...(Number.isFinite(tracks.battery_j?.[rows[0]])
        ? [strip("Battery", "J", GREY, (row) => tracks.battery_j[row])]
        : []),
    ],
  };
}

/** A server's history follows it from site to site. Its outages are shaded. */
function siteHistory(recording, subject, measures) {
  const { tracks } = recording;
  const { server, site } = subject;
  const siteAt = (frame) => recording.siteOf(subject, frame);
  const outages = recording.outages.flatMap(({ from, to, begins, ends }) => {
    const frames = Array.from(
      { length: Math.ceil(ends) - Math.floor(begins) || 1 },
      (_, index) => Math.floor(begins) + index,
    );
    const own = to < 0 ? frames.filter((frame) => siteAt(frame) === from) : [];
    return own.length ? [{ own, begins: Math.max(begins, own[0]), ends: Math.min(ends, own.at(-1) + 1) }] : [];
  });
  const shaded = outages.map(({ begins, ends }) => [recording.seconds(begins), recording.seconds(ends)]);
  const down_s = shaded.reduce((sum, [begins_s, ends_s]) => sum + ends_s - begins_s, 0);
  const record = `${outages.length} outage${outages.length > 1 ? "s" : ""}, ${figure(down_s, "s")} in all`;
  const colours = [ORANGE, BLUE, GREEN, VIOLET];
  const charts = (server === undefined ? [] : measures).map((measure, index) => {
    const valueAt = (frame) => measure.scale * recording.measureAt(measure, server, frame);
    return stripOf(recording, measure.title, measure.unit, colours[index % colours.length], valueAt, { shaded });
  });
  const served = (frame) => {
    const here = siteAt(frame);
    return recording.rowsAt[frame].filter((row) => tracks.site[row] === here).length;
  };
  if (tracks.names.length) charts.push(stripOf(recording, "Devices in its cell", "", GREY, served, { shaded }));
  const uav = recording.flights && recording.uavs.find((each) => each === recording.sites[siteAt(0)]);
  const flown = (column, frame) => recording.flights[column][recording.flightRow(uav, frame)];
  if (uav) charts.unshift(stripOf(recording, "Battery", "kJ", GREY, (frame) => flown("battery_j", frame) / 1000));
  const title = server === undefined ? recording.siteName(site) : `Server ${server}`;
  return {
    subject: title,
    title,
    about(frame) {
      const outage = outages.find(({ own }) => own.includes(frame));
      const up = uav ? ["Flying", "Returning to recharge", "Recharging"][flown("state", frame)] : "Up";
      const state = outage ? `Down from ${recording.clock(outage.begins)} to ${recording.clock(outage.ends)}` : up;
      const where = server === undefined ? "" : `, at ${recording.siteName(siteAt(frame))}`;
      return state + where + (outages.length ? ` · ${record}` : "");
    },
    charts,
  };
}
