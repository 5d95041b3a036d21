// The list of events, and their marks on the slider.

// The kinds that a reader looks for first come first. Any other kind keeps its own name.
const EVENT_KINDS = new Map([
  ["site_down", "Site outages"],
  ["server_move", "Server moves"],
  ["uav_return", "UAVs turning home"],
  ["uav_landing", "UAV landings"],
  ["uav_takeoff", "UAV take-offs"],
  ["state_move", "States moved"],
  ["link_down", "Link outages"],
  ["coverage_lost", "Coverage lost"],
  ["battery_empty", "Batteries emptied"],
  ["handover", "Handovers"],
  ["migration", "Migrations"],
  ["relay", "Results relayed"],
  ["left_map", "Left the map"],
  ["site_up", "Sites repaired"],
  ["link_up", "Links repaired"],
]);
const ROWS_AT_ONCE = 100;

class EventList {
  /** `goTo(time, subject)` is called when the reader picks an event. */
  constructor(recording, goTo) {
    const order = [...new Set([...EVENT_KINDS.keys(), ...recording.events.map(({ kind }) => kind)])];
    const kinds = order.flatMap((wanted) => recording.events.filter(({ kind }) => kind === wanted));
    Object.assign(this, { recording, goTo, kinds, list: byId("events").querySelector("ol"), rows: [] });
    const words = (kind) => EVENT_KINDS.get(kind) ?? kind[0].toUpperCase() + kind.slice(1).replaceAll("_", " ");
    byId("kind").append(...kinds.map(({ kind, count }) => new Option(`${words(kind)} (${figure(count)})`)));
    byId("show-events").hidden = !kinds.length;
    byId("show-events").onclick = () => this.open(true);
    byId("show-charts").onclick = () => this.open(false);
    byId("events").onchange = () => this.fill();
    this.list.onscroll = ({ target }) =>
      target.scrollTop + 2 * target.clientHeight > target.scrollHeight && this.addRows();
    byId("marks").setAttribute("viewBox", `0 0 ${Math.max(recording.frames - 1, 1)} 1`);
    byId("marks").onclick = (event) => this.pickMark(event);
    this.fill();
  }

  get events() {
    return this.kinds[byId("kind").selectedIndex];
  }

  open(isOpen) {
    [byId("events").hidden, byId("strips").hidden] = [!isOpen, isOpen];
    [byId("show-events").ariaPressed, byId("show-charts").ariaPressed] = [isOpen, !isOpen];
    for (const refitter of refitters) refitter();
  }

  /** The list can be narrowed to the device, server or site that is chosen. */
  concern(subject) {
    this.subject = subject;
    byId("only").parentElement.hidden = !subject;
    if (!byId("only").checked) return;
    byId("only").checked = Boolean(subject);
    this.fill();
  }

  isOwn(row) {
    const { subject, recording, events } = this;
    if ("device" in subject) return events.device[row] === subject.device;
    if ("server" in subject && events.server[row] === subject.server) return true;
    const site = recording.siteOf(subject, Math.min(events.time[row], recording.frames - 1));
    return events.from[row] === site || events.to[row] === site;
  }

  fill() {
    const { events } = this;
    if (!events) return;
    const only = byId("only").checked;
    this.rows = [...events.time.keys()].filter((row) => !only || this.isOwn(row));
    const cut =
      events.time.length < events.count ? `This page has the first ${figure(events.time.length)} of them. ` : "";
    byId("listed").textContent = cut + (this.rows.length ? "Click one to go there. The slider marks them." : "None.");
    this.list.replaceChildren();
    this.addRows();

    const counts = only ? new Int32Array(this.recording.frames) : events.per_frame;
    if (only) for (const row of this.rows) counts[Math.min(Math.floor(events.time[row]), counts.length - 1)]++;
    const most = Math.max(...counts);
    const lines = Array.from(counts, (count, frame) => (count ? `M${frame} 1v${-0.3 - (0.7 * count) / most}` : ""));
    byId("marks").replaceChildren();
    addSvg(byId("marks"), "title", {}).textContent = byId("kind").value;
    addSvg(byId("marks"), "path", { d: lines.join("") });
  }

  addRows(least = 0) {
    const listed = this.list.childElementCount;
    for (const row of this.rows.slice(listed, Math.max(listed + ROWS_AT_ONCE, least))) {
      const [item, button, time, text] = ["li", "button", "b", "span"].map((tag) => document.createElement(tag));
      [time.textContent, text.textContent] = [this.recording.clock(this.events.time[row]), this.describe(row)];
      button.onclick = () => this.pick(row, button);
      button.append(time, text);
      this.list.appendChild(item).append(button);
    }
  }

  describe(row) {
    const { recording, events } = this;
    const [time, device, server, from, to] = ["time", "device", "server", "from", "to"].map(
      (name) => events[name][row],
    );
    const who = recording.deviceName(device) ?? (server >= 0 ? `Server ${server}` : "");
    const sites = [from, to].filter((site) => site >= 0);
    const where =
      sites.length > 1
        ? sites.map((site) => recording.sites[site].name)
        : sites.map((site) => recording.siteName(site));
    const isOutage = (each) => each.from === from && each.to === to && Math.fround(each.begins) === time;
    const outage = events.kind.endsWith("_down") && recording.outages.find(isOutage);
    const lasts = outage ? `, for ${figure((outage.ends - outage.begins) * recording.frame_s, "s")}` : "";
    return [who, where.join(events.kind.startsWith("link_") ? " – " : " → ")].filter(Boolean).join(": ") + lasts;
  }

  pick(row, button) {
    const { recording, events } = this;
    const [device, server, from] = [events.device[row], events.server[row], events.from[row]];
    const time = Math.max(0, Math.min(events.time[row], recording.frames - 1));
    let subject = from >= 0 && recording.subjectAt(from, time);
    if (recording.tracks.names[device]) subject = { device };
    else if (server >= 0 && server < recording.servers.count) subject = { server };
    this.list.querySelector("[aria-current]")?.removeAttribute("aria-current");
    button.ariaCurrent = "true";
    this.goTo(time, byId("only").checked ? null : subject);
  }

  /** Goes to the listed event that is nearest to a click. */
  pickMark({ clientX }) {
    const { left, width } = byId("marks").getBoundingClientRect();
    const time = ((clientX - left) / width) * (this.recording.frames - 1);
    const gaps = this.rows.map((row) => Math.abs(Math.floor(this.events.time[row]) - time));
    const index = gaps.indexOf(Math.min(...gaps));
    if (index < 0) return;
    this.open(true);
    this.addRows(index + 1);
    const item = this.list.children[index];
    this.list.scrollTop += item.getBoundingClientRect().top - this.list.getBoundingClientRect().top;
    item.firstChild.click();
  }
}
