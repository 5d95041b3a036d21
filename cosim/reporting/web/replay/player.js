// Ties the map, the charts, the events and the controls to one clock.

const SPEEDS = [0.1, 0.5, 1, 2, 5, 10, 30, 100, 300];
const FRAMES_PER_SECOND = 5; // of the recording, at the speed first chosen

class Player {
  constructor(recording, charts) {
    Object.assign(this, { recording, time: 0, playing: false, last: recording.frames - 1 });
    this.wholeRun = runHistory(
      recording,
      JSON.parse(byId("strips").dataset.charts).map((name) => charts[name]),
    );
    this.measures = describedMeasures(recording);
    this.shown = { layers: {}, measure: null, selected: null };
    this.panel = new Panel(recording, (time) => this.seek(time));
    this.events = new EventList(recording, (time, subject) => this.goTo(subject, time));
    this.setUpLegend();
    this.setUpControls();
    setUpFinder(
      recording,
      (subject) => this.goTo(subject),
      () => this.time,
    );
    const view = new View(byId("map"), recording.bounds_m, {
      draw: (sheet) => (sheet === view ? this.draw() : new Scene(sheet, recording, this.shown).draw(this.time)),
      redraw: () => this.redraw(),
      name: () => `At ${recording.clock(Math.floor(this.time))}`,
      describe: (x, y) => {
        const subject = this.scene.at(x, y);
        return subject
          ? recording.nameOf(subject, this.time)
          : recording.streetNear(...view.metres(x, y), 8 / view.scale);
      },
      pick: (x, y) => this.select(this.scene.at(x, y)),
    });
    this.scene = new Scene(view, recording, this.shown);
  }

  /** The legend lists only what this run has. */
  setUpLegend() {
    const { tracks, servers, sites, migrations, moves, states, outages, uavs, flights } = this.recording;
    const stations = sites.filter((site) => site.is_station).length;
    const has = {
      ...Object.fromEntries(tracks.kinds.map((kind, number) => [kind, tracks.kind.includes(number)])),
      missed: tracks.missed.some(Boolean),
      uncovered: tracks.site.includes(-1),
      servers: servers.count,
      bare: servers.count + stations < sites.length,
      stations,
      outages: outages.length,
      edge: servers.count && tracks.server.some((server) => server >= 0),
      cloud: tracks.to_cloud.includes(1),
      peer: tracks.peer.some((peer) => peer >= 0),
      split: tracks.split.includes(1),
      migrations: migrations.frame.length,
      moves: moves.frame.length,
      states: states.frame.length,
      fetches: servers.measures.some(({ name }) => name === "cache_misses"),
      uavs: uavs.length,
      ...Object.fromEntries(UAV_STATES.map((state, number) => [state, flights?.state.includes(number)])),
      coverage: true,
      names: true,
      backhaul: sites.some((site) => site.links.length),
    };
    for (const item of document.querySelectorAll("[data-for]")) item.hidden = !has[item.dataset.for];
    byId("measure").append(...this.measures.map(({ title }) => new Option(title)));
    const read = () => {
      for (const box of byId("legend").querySelectorAll("[type=checkbox]")) this.shown.layers[box.name] = box.checked;
      const measure = (this.shown.measure = this.measures[byId("measure").selectedIndex]);
      if (!measure) return;
      for (const end of ["least", "most"]) byId(end).textContent = figure(measure[end] * measure.scale, measure.unit);
    };
    read();
    byId("legend").onchange = () => {
      read();
      this.redraw();
    };
  }

  setUpControls() {
    const usual = SPEEDS.findLast((speed) => speed <= FRAMES_PER_SECOND * this.recording.frame_s);
    byId("speed").append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed, false, speed === usual)));
    byId("play").onclick = () => this.play(!this.playing);
    byId("time").oninput = ({ target }) => this.seek(target.valueAsNumber);
    byId("back").onclick = () => this.select(null);
    byId("earlier").onclick = () => this.step(Math.ceil(this.time) - 1);
    byId("later").onclick = () => this.step(Math.floor(this.time) + 1);
    const buttons = { " ": "play", ArrowLeft: "earlier", ArrowRight: "later" };
    // The keys are the player's while it is in sight, unless they mean something to what has the focus.
    document.onkeydown = (event) => {
      const { target, key } = event;
      const { top, bottom } = document.querySelector(".replay").getBoundingClientRect();
      const isFree =
        target.matches("body, canvas, #time, .controls button, #events li button") ||
        (key !== " " && target.matches("button, a"));
      if (!buttons[key] || !isFree || event.altKey || event.ctrlKey || event.metaKey) return;
      if (bottom < 80 || top > innerHeight) return;
      event.preventDefault();
      byId(buttons[key]).click();
    };
  }

  /** `selected` has a `device`, a `server` or a `site`, or is null for the whole run. */
  select(selected) {
    const { recording } = this;
    if (this.panel.history && !selected && !this.shown.selected) return;
    if (selected && "device" in selected) selected = { ...selected, rows: recording.rowsOf(selected.device) };
    this.shown.selected = selected;
    byId("back").hidden = !selected;
    const historyOf = selected?.rows ? deviceHistory : siteHistory;
    this.panel.show(selected ? historyOf(recording, selected, this.measures) : this.wholeRun);
    this.events.concern(selected);
    this.draw();
  }

  /** Shows a subject at a time. By default that is now or, for a device that is not there now, the nearest time. */
  goTo(subject, time) {
    const { tracks, sites } = this.recording;
    if (subject) this.select(subject);
    const { selected } = this.shown;
    const distance = (row) => Math.abs(tracks.frame[row] - Math.floor(time ?? this.time));
    const row = selected?.rows?.reduce((one, other) => (distance(other) < distance(one) ? other : one));
    this.step(time ?? (selected.rows ? tracks.frame[row] : this.time));
    this.recording.moveUavs(this.time);
    const place = selected?.rows
      ? { x_m: tracks.x_m[row], y_m: tracks.y_m[row] }
      : selected && sites[this.recording.siteOf(selected, this.time)];
    if (place) this.scene.view.reveal(place);
    byId("map").scrollIntoView({ block: "nearest" });
  }

  /** Stops at a time. */
  step(time) {
    this.play(false);
    this.seek(time);
  }

  play(playing) {
    if (playing && this.time >= this.last) this.time = 0;
    [this.playing, this.tick_ms] = [playing, null];
    byId("play").ariaLabel = playing ? "Pause" : "Play";
    this.redraw();
  }

  seek(time) {
    this.time = Math.max(0, Math.min(time, this.last));
    this.redraw();
  }

  /** Draws once before the screen's next refresh, however often it is asked; and keeps on while playing. */
  redraw() {
    this.request ??= requestAnimationFrame((now_ms) => {
      this.request = null;
      if (this.playing) {
        const elapsed_s = Math.min((now_ms - (this.tick_ms ?? now_ms)) / 1000, 0.5); // a hidden tab gets no ticks
        this.tick_ms = now_ms;
        this.seek(this.time + (elapsed_s * byId("speed").value) / this.recording.frame_s);
        if (this.time >= this.last) this.play(false);
      }
      this.draw();
    });
  }

  draw() {
    const { recording, scene, time } = this;
    scene.draw(time);
    this.panel.point(time);
    byId("time").value = time;
    byId("clock").textContent = recording.clock(Math.floor(time));
    const devices = recording.tracks.names.length ? `Devices: ${figure(scene.devices.length)}` : "";
    const down = recording.outages.length ? `Sites down: ${scene.down.size}` : "";
    byId("census").textContent = `${devices}\n${down}`.trim();
  }
}

function startReplay(replay, charts) {
  const recording = new Recording(replay);
  window.player = new Player(recording, charts); // for the browser's console, tests and screenshots
  window.player.select(null);
  if (byId("misses")) showMisses(byId("misses"), recording);
}
