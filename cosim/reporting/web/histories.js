// What stands beside the map: a title, a line about the present moment, and charts with a value for each frame.

const [BLUE, ORANGE, GREEN, VIOLET, GREY] = ["#2166c4", "#e08214", "#14917a", "#8155c6", "#6b7787"];

// Columns of the servers table, as [title, unit, scale]. Agents' own columns keep their names.
const MEASURES = new Map([
  ["load", ["Load", "%", 100]],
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
  return { title, unit, x_label: "", from_zero: true, series: [{ name: title, x, y, colour }], ...extra };
}

function runHistory(charts) {
  return { title: "The whole run", about: () => "Click a device or a server for its own history.", charts };
}

function deviceHistory(recording, { name, rows }) {
  const { tracks, sites } = recording;
  const rowAt = new Map(rows.map((row) => [tracks.frame[row], row]));
  const strip = (title, unit, colour, value) =>
    stripOf(recording, title, unit, colour, (frame) => value(rowAt.get(frame)));
  const total = (column) => figure(rows.reduce((sum, row) => sum + column[row], 0));
  const tasks = `${total(tracks.missed)} of its ${total(tracks.tasks)} tasks missed`;
  return {
    title: `${name} (${tracks.kinds[tracks.kind[rows[0]]]})`,
    about(frame) {
      const row = rowAt.get(frame);
      if (row === undefined) return `${tasks} · not on the map now`;
      const link = tracks.site[row] < 0 ? "out of coverage" : `served by ${sites[tracks.site[row]].name}`;
      return [tasks, link, recording.streetNear(tracks.x_m[row], tracks.y_m[row], 15)].filter(Boolean).join(" · ");
    },
    charts: [
      strip("Mean response time", "ms", BLUE, (row) => 1000 * tracks.response_s[row]),
      strip("Success rate", "%", GREEN, (row) => 100 * (1 - tracks.missed[row] / tracks.tasks[row])),
      strip("Signal to noise and interference", "dB", ORANGE, (row) => tracks.snr_db[row]),
      strip("Speed", "m/s", VIOLET, (row) => tracks.speed_mps[row]),
    ],
  };
}

/** A server's history follows it from site to site. Its outages are shaded. */
function siteHistory(recording, { name, server, site }, measures) {
  const { tracks, sites } = recording;
  const siteAt = (frame) => site ?? recording.serverSitesAt(frame)[server];
  const isDown = (frame) => recording.sitesDownAt(frame).has(siteAt(frame));
  const shaded = [];
  for (let frame = 0; frame < recording.frames; frame++) {
    if (!isDown(frame)) continue;
    if (!frame || !isDown(frame - 1)) shaded.push([recording.seconds(frame)]);
    shaded.at(-1)[1] = recording.seconds(frame + 1);
  }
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
  return {
    title: server === undefined ? name : `Server ${server}`,
    about(frame) {
      const state = isDown(frame) ? "Down" : "Up";
      return server === undefined ? state : `${state}, at ${sites[siteAt(frame)]?.name ?? "an unknown site"}`;
    },
    charts,
  };
}

/** The panel that shows a history, under a cursor that `seek` moves. */
class Panel {
  constructor(recording, seek) {
    Object.assign(this, {
      recording,
      seek,
      element: byId("strips"),
      strips: [],
      span: Math.max(recording.frames - 1, 1),
    });
  }

  async show(history) {
    for (const { plot } of this.strips) Plotly.purge(plot);
    Object.assign(this, { history, frame: null, strips: history.charts.map((chart) => this.newStrip(chart)) });
    byId("subject").textContent = history.title;
    this.element.replaceChildren(...this.strips.map(({ strip }) => strip));
    const range_s = [0, this.span].map((time) => this.recording.seconds(time));
    await Promise.all(
      this.strips.map(({ chart, plot, cursor }, index) => {
        const last = index === this.strips.length - 1;
        const bottom = last ? 36 : 18;
        cursor.style.bottom = `${bottom}px`;
        return drawStrip(plot, chart, range_s, bottom, last);
      }),
    );
  }

  newStrip(chart) {
    const strip = byId("strip").content.firstElementChild.cloneNode(true);
    const [title, caption, value, track, plot, cursor] = [
      ".title",
      "small",
      "output",
      ".track",
      ".plot",
      ".cursor",
    ].map((selector) => strip.querySelector(selector));
    [title.textContent, caption.textContent, value.style.color] = [chart.title, chart.caption, chart.series[0].colour];
    track.onpointerdown = track.onpointermove = (event) => {
      const { left, width } = track.getBoundingClientRect();
      const share = (event.clientX - left - STRIP_MARGIN.l) / (width - STRIP_MARGIN.l - STRIP_MARGIN.r);
      if (event.buttons === 1) this.seek(Math.round(share * this.span));
    };
    return { chart, strip, value, plot, cursor };
  }

  point(time) {
    const { l, r } = STRIP_MARGIN;
    const shift = `translateX(calc(${l}px + (100% - ${l + r}px) * ${time / this.span}))`;
    for (const { cursor } of this.strips) cursor.style.transform = shift;
    if (Math.floor(time) === this.frame) return;
    this.frame = Math.floor(time);
    byId("about").textContent = this.history.about(this.frame);
    for (const { chart, value } of this.strips) value.textContent = figure(chart.series[0].y[this.frame], chart.unit);
  }
}
