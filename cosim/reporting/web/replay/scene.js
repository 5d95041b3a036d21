const MOVE_LINGERS = 4; // frames for which the move of a server or a state stays in sight

/** Draws one moment of a recording. `shown` holds the layers, the measure that colours servers, and the selection. */
class Scene {
  constructor(view, recording, shown) {
    Object.assign(this, { view, recording, shown, context: view.front, devices: [] });
    this.hasSplits = recording.tracks.split.includes(1);
  }

  draw(time) {
    const { view, recording, shown } = this;
    this.time = time;
    recording.moveUavs(time);
    this.devices = recording.devicesAt(time);
    this.serverSites = recording.serverSitesAt(time);
    this.down = recording.sitesDownAt(time);
    this.siteRadius = Math.max(4, Math.min(0.22 * view.scale * this.siteSpacing_m, 8 + view.scale * 2, 13));

    const isOn = (_, site) =>
      !this.down.has(site) && (!recording.sites_need_servers || this.serverSites.includes(site));
    const ranged = shown.layers.coverage ? recording.sites.filter(isOn) : [];
    const ground = [view.changes, shown.layers.backhaul, ...ranged.map(({ name }) => name)].join();
    if (ground !== this.ground) {
      this.ground = ground;
      drawGround(view, recording);
      drawRanges(
        view,
        view.back,
        ranged.filter((site) => !site.is_uav),
      );
      if (shown.layers.backhaul) drawBackhaul(view, recording.sites);
    }
    view.cleared(this.context);
    const aloft = recording.uavs.filter(({ state }) => state !== "charging");
    const serving = aloft.filter((uav) => ranged.includes(uav));
    if (serving.length) drawRanges(view, this.context, serving);
    if (shown.layers.backhaul) this.drawAirLinks(aloft);
    const crowding = this.devices.length / 5000 - view.scale / 5; // links fade where they would hide the streets
    this.drawOffloading(this.devices, Math.max(0.2, Math.min(0.6, 0.42 - crowding)), 1);
    if (shown.layers.migrations) this.drawMigrations();
    if (shown.layers.moves) this.drawMoves("moves", 2.6);
    if (shown.layers.states) this.drawMoves("states", 1.2);
    this.drawSelection();
    this.drawDevices();
    this.drawSites();
    if (shown.layers.fetches) this.drawCacheMisses();
    if (shown.layers.names) drawNames(view, recording.sites, this.siteRadius);
  }

  get siteSpacing_m() {
    const [left, bottom, right, top] = this.recording.bounds_m;
    return Math.sqrt(((right - left) * (top - bottom)) / this.recording.sites.length) / 1.5;
  }

  /** A line to the server or peer that took a device's task or, for the cloud, to the site that passed it on. */
  drawOffloading(devices, alpha, width, layers = ["edge", "cloud", "peer"]) {
    const {
      view,
      context,
      recording: { tracks, sites },
    } = this;
    let peers;
    const endOf = {
      cloud: (row) => tracks.to_cloud[row] && sites[tracks.site[row]],
      edge: (row) => sites[this.serverSites[tracks.server[row]]],
      peer: (row) =>
        tracks.peer[row] >= 0 &&
        (peers ??= new Map(this.devices.map((each) => [tracks.device[each.row], each]))).get(tracks.peer[row]),
    };
    context.lineCap = "butt";
    for (const layer of layers.filter((name) => this.shown.layers[name])) {
      const strength = layer === "peer" ? 1.8 : 1; // these links are short
      paint(
        context,
        { stroke: view.colour(layer), alpha: Math.min(strength * alpha, 1), width: strength * width },
        () => {},
      );
      for (const device of devices) {
        const end = endOf[layer](device.row);
        if (!end) continue;
        if (this.hasSplits) context.setLineDash(tracks.split[device.row] ? [4, 3] : []);
        context.beginPath(); // a path for each line is the faster way, where many cross
        traceLink(context, view, device, end);
        context.stroke();
      }
    }
    context.lineCap = "round";
  }

  drawMigrations() {
    const { migrations, sites } = this.recording;
    this.mostMigrated ??= migrations.count.reduce((most, count) => Math.max(most, count), 4);
    for (const row of migrations.rowsAt[Math.floor(this.time)]) {
      const width = 0.8 + 3.2 * Math.sqrt(migrations.count[row] / this.mostMigrated);
      this.drawArrow(
        sites[migrations.from[row]],
        sites[migrations.to[row]],
        this.view.colour("migrations"),
        width,
        0.85,
      );
    }
  }

  drawAirLinks(uavs) {
    const { view, context, recording } = this;
    paint(context, { stroke: view.colour("backhaul"), alpha: 0.6, width: 1.3, dash: [2, 4] }, () => {
      for (const uav of uavs) if (uav.anchor >= 0) traceLink(context, view, uav, recording.sites[uav.anchor]);
    });
  }

  drawCacheMisses() {
    const { view, context, recording } = this;
    const misses = recording.servers.measures.find(({ name }) => name === "cache_misses");
    if (!misses) return;
    paint(context, { stroke: view.colour("fetches"), width: 2 }, () => {
      this.serverSites.forEach((number, server) => {
        const site = recording.measureAt(misses, server, this.time) && recording.sites[number];
        if (site) circle(context, view.x(site.x_m), view.y(site.y_m), 1.45 * this.siteRadius);
      });
    });
  }

  drawMoves(layer, width) {
    const { [layer]: moves, sites } = this.recording;
    for (let frame = Math.floor(this.time); frame >= 0 && frame > this.time - MOVE_LINGERS; frame--) {
      const alpha = 1 - (this.time - frame) / MOVE_LINGERS;
      for (const row of moves.rowsAt[frame]) {
        this.drawArrow(sites[moves.from[row]], sites[moves.to[row]], this.view.colour(layer), width, alpha);
      }
    }
  }

  /** It bends to its right, so that the two ways between two sites stay apart. */
  drawArrow(from, to, colour, width, alpha) {
    const { view, context } = this;
    const [x0, y0, x1, y1] = [view.x(from.x_m), view.y(from.y_m), view.x(to.x_m), view.y(to.y_m)];
    const bend = [(x0 + x1) / 2 - (y1 - y0) / 5, (y0 + y1) / 2 + (x1 - x0) / 5];
    const angle = Math.atan2(y1 - bend[1], x1 - bend[0]);
    const back = ([x, y], length, turn = 0) => [
      x - length * Math.cos(angle + turn),
      y - length * Math.sin(angle + turn),
    ];
    const tip = back([x1, y1], this.siteRadius + 2);
    const head = 5 + 2 * width;
    paint(context, { stroke: colour, width, alpha }, () => {
      context.moveTo(x0, y0);
      context.quadraticCurveTo(...bend, ...back(tip, 0.8 * head));
    });
    paint(context, { fill: colour, alpha }, () => {
      for (const corner of [tip, back(tip, head, 0.45), back(tip, head, -0.45)]) context.lineTo(...corner);
    });
  }

  drawDevices() {
    const {
      view,
      context,
      recording: { tracks },
    } = this;
    const colours = tracks.kinds.map((kind) => view.colour(kind) || view.colour("vehicle"));
    const missed = view.colour("missed");
    const size = Math.max(this.devices.length > 600 ? 2.6 : 3.4, 2 * view.scale);
    paint(context, {}, () => {});
    context.lineCap = size < 3 ? "square" : "round"; // several times faster, and the same to the eye
    for (const { row, x_m, y_m } of this.devices) {
      const [x, y, isVehicle] = [view.x(x_m), view.y(y_m), tracks.kinds[tracks.kind[row]] === "vehicle"];
      const heading = (tracks.heading_deg[row] * Math.PI) / 180;
      const half = isVehicle ? 0.6 * size : 0.01;
      context.strokeStyle = tracks.missed[row] ? missed : colours[tracks.kind[row]];
      context.lineWidth = isVehicle ? size : Math.max(3, size / 2);
      context.beginPath();
      context.moveTo(x - half * Math.sin(heading), y + half * Math.cos(heading));
      context.lineTo(x + half * Math.sin(heading), y - half * Math.cos(heading));
      context.stroke();
    }
    paint(context, { stroke: missed, alpha: 0.8 }, () => {
      for (const { row, x_m, y_m } of this.devices)
        if (tracks.site[row] < 0) circle(context, view.x(x_m), view.y(y_m), size + 3);
    });
  }

  drawSites() {
    const {
      view,
      context,
      recording,
      siteRadius: radius,
      shown: { measure },
    } = this;
    const [ground, plain, missed] = ["ground", "site", "missed"].map(view.colour);
    const servers = new Map(Array.from(this.serverSites, (site, server) => [site, server]));
    for (const { from, to } of recording.outagesAt(this.time).filter((outage) => outage.to >= 0)) {
      const [one, other] = [recording.sites[from], recording.sites[to]];
      paint(context, { stroke: missed, width: 1.4, dash: [4, 5] }, () => traceLink(context, view, one, other));
      this.drawCross(view.x((one.x_m + other.x_m) / 2), view.y((one.y_m + other.y_m) / 2), 4);
    }
    const shade = (site) => {
      const value = recording.measureAt(measure, servers.get(site), this.time);
      return view.shade((value - measure.least) / (measure.most - measure.least));
    };
    recording.sites.forEach(({ x_m, y_m, is_station, is_uav, state }, site) => {
      const [x, y] = [view.x(x_m), view.y(y_m)];
      const disc = (size) => () => circle(context, x, y, size);
      if (this.down.has(site)) {
        paint(context, { fill: ground, stroke: missed, width: 2 }, disc(radius));
        this.drawCross(x, y, 0.42 * radius);
      } else if (is_uav) {
        const fill = state === "charging" ? ground : servers.has(site) ? shade(site) : plain;
        this.drawUav(x, y, { fill, stroke: view.colour({ returning: "returning", charging: "site" }[state] ?? "rim") });
      } else if (is_station) {
        paint(context, { fill: plain, stroke: ground, width: 1.5 }, () => {
          for (const [dx, dy] of [
            [0, -1.2],
            [1.1, 0.8],
            [-1.1, 0.8],
            [0, -1.2],
          ])
            context.lineTo(x + dx * radius, y + dy * radius);
        });
      } else if (servers.has(site)) {
        const fill = shade(site);
        paint(context, { fill, alpha: 0.22 }, disc(1.7 * radius));
        paint(context, { fill, stroke: view.colour("rim"), width: 1.4 }, disc(0.9 * radius));
      } else {
        paint(context, { fill: ground, stroke: plain, width: 1.5 }, disc(0.5 * radius));
      }
    });
  }

  /** Four rotors. */
  drawUav(x, y, look) {
    const { context, siteRadius } = this;
    const arm = 0.55 * siteRadius;
    paint(context, { ...look, width: 1.6 }, () => {
      for (const dx of [-arm, arm]) for (const dy of [-arm, arm]) circle(context, x + dx, y + dy, arm);
    });
  }

  drawCross(x, y, size) {
    paint(this.context, { stroke: this.view.colour("missed"), width: 2.2 }, () => {
      for (const slope of [size, -size]) {
        this.context.moveTo(x - size, y - slope);
        this.context.lineTo(x + size, y + slope);
      }
    });
  }

  /** A device shows its whole route, and a site its range. Both show their own links brighter. */
  drawSelection() {
    const {
      view,
      context,
      recording: { tracks, sites },
      shown: { selected },
    } = this;
    if (!selected) return;
    let place;
    if ("device" in selected) {
      paint(context, { stroke: view.colour("chosen"), width: 2, alpha: 0.8, dash: [1, 5] }, () => {
        for (const row of selected.rows) context.lineTo(view.x(tracks.x_m[row]), view.y(tracks.y_m[row]));
      });
      place = this.devices.find(({ row }) => tracks.device[row] === selected.device);
      if (place) this.drawOffloading([place], 1, 2);
    } else if ((place = sites[this.recording.siteOf(selected, this.time)])) {
      paint(context, { stroke: view.colour("chosen"), alpha: 0.6, dash: [4, 5] }, () => {
        circle(context, view.x(place.x_m), view.y(place.y_m), place.range_m * view.scale);
      });
      const users = this.devices.filter(({ row }) => tracks.server[row] === selected.server);
      this.drawOffloading(users, 0.9, 1.3, ["edge"]);
    }
    if (!place) return;
    paint(context, { stroke: view.colour("chosen"), width: 2 }, () =>
      circle(context, view.x(place.x_m), view.y(place.y_m), this.siteRadius + 5),
    );
  }

  /** The server, bare site or device under a pixel. */
  at(x, y) {
    const {
      view,
      recording: { sites, tracks },
    } = this;
    const site = sites.indexOf(view.nearest(sites, x, y, this.siteRadius + 2));
    if (site >= 0) return this.recording.subjectAt(site, this.time);
    const device = tracks.device[view.nearest(this.devices, x, y, Math.max(9, 3 * view.scale))?.row];
    return device === undefined ? null : { device };
  }
}
