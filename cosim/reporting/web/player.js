// Ties the map, the charts and the controls to one clock.

const SPEEDS = [0.1, 0.5, 1, 2, 5, 10, 30, 100, 300];
const FRAMES_PER_SECOND = 5; // of the recording, at the speed first chosen

const byId = (id) => document.getElementById(id);

class Player {
  constructor(recording, charts) {
    Object.assign(this, { recording, time: 0, playing: false, last: recording.frames - 1 });
    this.wholeRun = runHistory(JSON.parse(byId("strips").dataset.charts).map((name) => charts[name]));
    this.measures = describedMeasures(recording);
    this.shown = { layers: {}, measure: null, selected: null };
    this.panel = new Panel(recording, (time) => this.seek(time));
    this.setUpLegend();
    this.setUpControls();
    const view = new View(byId("map"), recording.bounds_m, {
      redraw: () => this.redraw(),
      describe: (x, y) => this.scene.at(x, y)?.name ?? recording.streetNear(...view.metres(x, y), 8 / view.scale),
      pick: (x, y) => this.select(this.scene.at(x, y)),
    });
    this.scene = new Scene(view, recording, this.shown);
  }

  /** The legend lists only what this run has. */
  setUpLegend() {
    const { tracks, servers, sites, migrations, moves, outages } = this.recording;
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
      migrations: migrations.frame.length,
      moves: moves.frame.length,
      coverage: true,
      backhaul: sites.some((site) => site.links.length),
    };
    for (const item of document.querySelectorAll("[data-for]")) item.hidden = !has[item.dataset.for];
    byId("census").parentElement.open = byId("map").clientWidth > NARROW_PX;
    byId("measure").append(...this.measures.map(({ title }) => new Option(title)));
    const read = () => {
      for (const box of byId("map").querySelectorAll("[type=checkbox]")) this.shown.layers[box.name] = box.checked;
      const measure = (this.shown.measure = this.measures[byId("measure").selectedIndex]);
      if (!measure) return;
      for (const end of ["least", "most"]) byId(end).textContent = figure(measure[end] * measure.scale, measure.unit);
    };
    read();
    byId("map").onchange = () => {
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
    document.querySelector(".stage").onkeydown = (event) => {
      if (!event.target.matches("canvas, #time")) return;
      if (event.key === " ") this.play(!this.playing);
      else if (event.key === "ArrowLeft") this.seek(Math.ceil(this.time) - 1);
      else if (event.key === "ArrowRight") this.seek(Math.floor(this.time) + 1);
      else return;
      event.preventDefault();
    };
  }

  async select(selected) {
    const { recording } = this;
    if (this.panel.history && !selected && !this.shown.selected) return;
    this.shown.selected = selected;
    byId("back").hidden = !selected;
    let history = this.wholeRun;
    if (selected && "device" in selected) {
      selected.rows = recording.rowsOf(selected.device);
      history = deviceHistory(recording, selected);
    } else if (selected) {
      history = siteHistory(recording, selected, this.measures);
    }
    await this.panel.show(history);
    this.draw();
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
    const decimals = Math.max(0, -Math.floor(Math.log10(recording.frame_s)));
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: Math.max(decimals, 3) };
    byId("clock").textContent = `${recording.seconds(Math.floor(time)).toLocaleString("en-US", digits)} s`;
    const devices = recording.tracks.names.length ? `Devices: ${figure(scene.devices.length)}` : "";
    const down = recording.outages.length ? `Sites down: ${scene.down.size}` : "";
    byId("census").textContent = `${devices}\n${down}`.trim() || "Legend";
  }
}

async function startReplay(replay, charts) {
  const recording = new Recording(replay);
  window.player = new Player(recording, charts); // for the browser's console, tests and screenshots
  await window.player.select(null);
  if (byId("misses")) showMisses(byId("misses"), recording);
}
