const STRIP_MARGIN = { r: 8, t: 4 };

/** The panel that shows a history, under a cursor that `seek` moves. */
class Panel {
  constructor(recording, seek) {
    Object.assign(this, { recording, seek, element: byId("strips"), strips: [], left: 40, time: 0 });
    this.span = Math.max(recording.frames - 1, 1);
    refitters.push(() => this.refit());
  }

  show(history) {
    for (const { plot } of this.strips) Plotly.purge(plot);
    Object.assign(this, { history, frame: null, shape: null });
    this.strips = history.charts.map((chart) => this.newStrip(chart));
    byId("subject").textContent = history.title;
    this.element.replaceChildren(...this.strips.map(({ strip }) => strip));
    this.refit();
  }

  newStrip(chart) {
    const strip = byId("strip").content.firstElementChild.cloneNode(true);
    const selectors = [".title", "small", "output", ".track", ".plot", ".cursor"];
    const [title, caption, value, track, plot, cursor] = selectors.map((selector) => strip.querySelector(selector));
    [title.textContent, value.style.color] = [chart.title, chart.series[0].colour];
    caption.textContent = caption.title = chart.caption ?? "";
    // A finger chooses a time when it lifts or moves sideways, so that a swipe along the page only scrolls.
    track.onclick = track.onpointermove = (event) => {
      const { left, width } = track.getBoundingClientRect();
      const share = (event.clientX - left - this.left) / (width - this.left - STRIP_MARGIN.r);
      const drags = event.buttons === 1 && Math.abs(event.movementX) > Math.abs(event.movementY);
      if (drags || event.type === "click") this.seek(Math.round(share * this.span));
    };
    offerChart(strip, chart, this.history.subject);
    return { chart, strip, value, plot, cursor };
  }

  /** All charts have the same fixed margins, so that the cursor can move over them without a redraw. */
  refit() {
    const shape = this.strips.map(({ plot }) => [plot.clientWidth, plot.clientHeight]).join();
    if (shape === this.shape || !this.element.checkVisibility()) return;
    this.shape = shape;
    for (const strip of this.strips) this.drawStrip(strip, strip === this.strips.at(-1));
    const labels = [...this.element.querySelectorAll(".ytick text")];
    const left = Math.max(40, ...labels.map((label) => Math.ceil(label.getBBox().width) + 7));
    if (left !== this.left) for (const { plot } of this.strips) Plotly.relayout(plot, { "margin.l": left });
    this.left = left;
    this.point(this.time);
  }

  drawStrip({ chart, plot, cursor }, isLast) {
    const margin = { ...STRIP_MARGIN, l: this.left, b: isLast ? 37 : 19 };
    const layout = {
      ...chartLayout(chart),
      margin,
      showlegend: false,
      width: plot.clientWidth,
      height: plot.clientHeight,
    };
    const range = [0, this.span].map((time) => this.recording.seconds(time));
    const title = isLast ? { text: chart.x_label, standoff: 2, font: { size: 12 } } : undefined;
    layout.font.size = 11;
    Object.assign(layout.xaxis, { range, title, automargin: false, tickformat: ",~f", tickangle: 0 });
    Object.assign(layout.yaxis, { automargin: false, nticks: 5, tickformat: ",~r" });
    cursor.style.bottom = `${margin.b}px`;
    Plotly.newPlot(plot, tracesOf(chart), layout, { staticPlot: true });
  }

  point(time) {
    this.time = time;
    const shift = `translateX(calc(${this.left}px + (100% - ${this.left + STRIP_MARGIN.r}px) * ${time / this.span}))`;
    for (const { cursor } of this.strips) cursor.style.transform = shift;
    if (Math.floor(time) === this.frame) return;
    this.frame = Math.floor(time);
    byId("about").textContent = byId("about").title = this.history.about(this.frame);
    for (const { chart, value } of this.strips) value.textContent = figure(chart.series[0].y[this.frame], chart.unit);
  }
}
