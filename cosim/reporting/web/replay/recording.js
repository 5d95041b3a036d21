// Looks things up in the Replay of replay.py. A `time` counts frames, and may fall between two.

const TELEPORT_MPS = 70;
const UAV_STATES = ["flying", "returning", "charging"];

/** For each value below `count`, the rows of `column` that hold it. */
function rowsBy(column, count) {
  const rows = Array.from({ length: count }, () => []);
  column.forEach((value, row) => rows[value].push(row));
  return rows;
}

class Recording {
  constructor(replay) {
    Object.assign(this, replay);
    this.rowsAt = rowsBy(this.tracks.frame, this.frames);
    for (const arrows of [this.migrations, this.moves, this.states]) arrows.rowsAt = rowsBy(arrows.frame, this.frames);
    this.uavs = this.sites.filter((site) => site.is_uav);
  }

  /** A UAV's row in `flights`. */
  flightRow(uav, frame) {
    return frame * this.uavs.length + this.uavs.indexOf(uav);
  }

  /** Puts the UAVs among the sites where they are at a time, each with its `state` and `anchor`. */
  moveUavs(time) {
    if (!this.flights) return;
    const { x_m, y_m, state, anchor } = this.flights;
    const now = Math.floor(time);
    for (const uav of this.uavs) {
      const row = this.flightRow(uav, now);
      const between = (column) => column[row] + (time - now) * (column[row + this.uavs.length] - column[row] || 0);
      Object.assign(uav, { x_m: between(x_m), y_m: between(y_m), state: UAV_STATES[state[row]], anchor: anchor[row] });
    }
  }

  seconds(time) {
    return this.start_s + time * this.frame_s;
  }

  /** A time on the run's clock, as text. */
  clock(time) {
    const decimals = Math.max(0, -Math.floor(Math.log10(this.frame_s)));
    const digits = { minimumFractionDigits: decimals, maximumFractionDigits: Math.max(decimals, 2) };
    return `${this.seconds(time).toLocaleString("en-US", digits)} s`;
  }

  deviceName(device) {
    const { names, other_names } = this.tracks;
    return names[device] ?? other_names[device - names.length];
  }

  /** A site's name, with its street. */
  siteName(site) {
    if (!this.sites[site]) return "an unknown site";
    const { name, x_m, y_m, is_uav } = this.sites[site];
    if (is_uav) return name;
    const street = (this.sites[site].street ??= this.streetNear(x_m, y_m, 50) ?? "");
    return street ? `${name} (${street})` : name;
  }

  /** What can be chosen at a site: its server at that time, or else the site itself. */
  subjectAt(site, time) {
    const server = this.serverSitesAt(time).indexOf(site);
    return server < 0 ? { site } : { server };
  }

  /** The site of a chosen site or server. */
  siteOf({ site, server }, time) {
    return site ?? this.serverSitesAt(time)[server];
  }

  nameOf(subject, time) {
    if ("device" in subject) return this.deviceName(subject.device);
    const { name } = this.sites[this.siteOf(subject, time)] ?? { name: "an unknown site" };
    return "server" in subject ? `Server ${subject.server} at ${name}` : name;
  }

  /** The devices on the map, each on its way to where the next frame has it. */
  devicesAt(time) {
    const { device, frame, x_m, y_m } = this.tracks;
    const now = Math.floor(time);
    return this.rowsAt[now].map((row) => {
      const dx = x_m[row + 1] - x_m[row];
      const dy = y_m[row + 1] - y_m[row];
      const stays = device[row + 1] === device[row] && frame[row + 1] === now + 1;
      if (!stays || Math.hypot(dx, dy) > TELEPORT_MPS * this.frame_s) return { row, x_m: x_m[row], y_m: y_m[row] };
      return { row, x_m: x_m[row] + (time - now) * dx, y_m: y_m[row] + (time - now) * dy };
    });
  }

  /** A device's rows, in order of time. */
  rowsOf(device) {
    const first = this.tracks.device.indexOf(device);
    return Array.from({ length: this.tracks.device.lastIndexOf(device) - first + 1 }, (_, index) => first + index);
  }

  /** The site of each server. */
  serverSitesAt(time) {
    const first = Math.floor(time) * this.servers.count;
    return this.servers.site.subarray(first, first + this.servers.count);
  }

  measureAt(measure, server, time) {
    return measure.values[Math.floor(time) * this.servers.count + server];
  }

  /** Those of any part of the frame, so that one shorter than a frame is seen too. */
  outagesAt(time) {
    const frame = Math.floor(time);
    return this.outages.filter(({ begins, ends }) => begins < frame + 1 && (ends > frame || begins >= frame));
  }

  sitesDownAt(time) {
    return new Set(
      this.outagesAt(time)
        .filter(({ to }) => to < 0)
        .map(({ from }) => from),
    );
  }

  /** The name of the nearest named street, if there is one within `reach_m`. */
  streetNear(x, y, reach_m) {
    if (!this.ground) return undefined;
    const { x_m, y_m, starts, name, names } = this.ground.streets;
    let nearest;
    let least = reach_m ** 2;
    name.forEach((number, street) => {
      for (let i = starts[street]; names[number] && i < starts[street + 1] - 1; i++) {
        const dx = x_m[i + 1] - x_m[i];
        const dy = y_m[i + 1] - y_m[i];
        const along = Math.max(0, Math.min(1, ((x - x_m[i]) * dx + (y - y_m[i]) * dy) / (dx * dx + dy * dy)));
        const squared = (x_m[i] + along * dx - x) ** 2 + (y_m[i] + along * dy - y) ** 2;
        if (squared < least) [nearest, least] = [names[number], squared];
      }
    });
    return nearest;
  }
}
