// Draws a Chart of content.py with Plotly, whose calls have done their drawing by the time they return.

const INK = "#17212f";
const MARKERS = ["circle", "square", "diamond", "triangle-up", "triangle-down", "x", "star"];
const [PLOT_HEIGHT, BAR_HEIGHT, PICTURE_WIDTH] = [220, 36, 640];
const AXIS = {
  gridcolor: "#edf0f4",
  linecolor: "#c9d1dc",
  zeroline: false,
  automargin: true,
  exponentformat: "power",
  ticklabelstandoff: 3,
};

/** A number to three digits, or in full if it has more before the point. Nearly 100% is not shown as 100%. */
function figure(value, unit = "") {
  if (!Number.isFinite(value)) return "–";
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  if (unit === "%" && value > 99.9 && value < 100) return `${(Math.floor(value * 1000) / 1000).toFixed(3)}%`;
  return value.toLocaleString("en-US", digits) + (unit === "%" || !unit ? unit : ` ${unit}`);
}

/** Plotly reads tags and TeX in labels, so users' names are escaped. */
function asText(label) {
  return label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("$", "&#36;");
}

/** A label in lines of about this many letters. */
function wrapped(label, letters) {
  const lines = label.match(new RegExp(`\\S.{0,${letters - 1}}(?=\\s|$)|\\S{1,${letters}}`, "gu")) ?? [];
  return lines.map(asText).join("<br>");
}

/** A series with whiskers, and its label under the pointer, whose value is on the axis `along`. */
function withIntervals({ name, y, low, high }, along, colour) {
  const reach = (ends, sign) => ends.map((end, index) => (end === null ? null : sign * (end - y[index])));
  const whiskers = low?.some(Number.isFinite) && { array: reach(high, 1), arrayminus: reach(low, -1) };
  const interval = (index) =>
    Number.isFinite(low?.[index]) ? `(${figure(low[index])} to ${figure(high[index])})` : "";
  return {
    name: wrapped(name, 26),
    [along]: y,
    [`error_${along}`]: whiskers ? { ...whiskers, color: colour, thickness: 1.3 } : undefined,
    customdata: y.map((_, index) => interval(index)),
    hovertemplate: `%{${along}:,.6~r} %{customdata}`,
  };
}

const positions = ({ x }) => x.map((each) => (typeof each === "string" ? wrapped(each, 23) : each));

function barTraces(series) {
  const look = { type: "bar", orientation: "h", marker: { color: series.colour } };
  return [{ y: positions(series), ...withIntervals(series, "x", INK), ...look }];
}

/** The sum of each stack of bars, at its end. Whiskers take that place. */
function barTotals({ series }) {
  if (series[0].low) return [];
  return series[0].x.map((_, row) => {
    const x = series.reduce((sum, { y }) => sum + y[row], 0);
    return { x, y: row, text: figure(x), xanchor: "left", showarrow: false };
  });
}

function columnTraces(series) {
  return [{ type: "bar", x: positions(series), ...withIntervals(series, "y", INK), marker: { color: series.colour } }];
}

function pointTraces(series) {
  const marker = { size: 7, symbol: MARKERS[series.marker % MARKERS.length] };
  const look = { mode: "lines+markers", marker, line: { color: series.colour, width: 1.8 } };
  return [{ x: positions(series), ...withIntervals(series, "y", series.colour), ...look }];
}

function lineTraces(series) {
  const { x, y, low, high, colour, faint } = series;
  const name = wrapped(series.name, 26);
  const line = {
    x,
    y,
    name,
    legendgroup: name,
    mode: "lines",
    line: { color: colour, width: 1.8 },
    yhoverformat: ",.4~r",
  };
  if (faint) return [{ ...line, opacity: 0.28, showlegend: false, line: { color: colour, width: 1 } }];
  // A line cannot show a value that stands alone between two gaps.
  const size = y.map((_, index) => (Number.isFinite(y[index - 1]) || Number.isFinite(y[index + 1]) ? 0 : 4));
  if (size.some((each, index) => each && Number.isFinite(y[index]))) {
    Object.assign(line, { mode: "lines+markers", marker: { size, color: colour, opacity: 1, line: { width: 0 } } });
  }
  if (!low?.some(Number.isFinite)) return [line];
  const edge = { x, legendgroup: name, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${colour}29` }, line];
}

function tracesOf({ kind, series }) {
  return series.flatMap({ lines: lineTraces, points: pointTraces, bars: barTraces, columns: columnTraces }[kind]);
}

const logAxis = (ticks) => ticks && { type: "log", tickvals: Object.values(ticks), ticktext: Object.keys(ticks) };

function chartLayout(chart) {
  const values = { ...AXIS, ...logAxis(chart.log_y), rangemode: chart.from_zero ? "tozero" : "normal" };
  if (chart.y_span) values.autorangeoptions = { include: chart.y_span };
  const named = chart.series.some(({ name, faint }) => !faint && name !== chart.title);
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#465366" },
    margin: { l: 10, r: 16, t: 10, b: 10 },
    showlegend: named,
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1.02, yanchor: "bottom", maxheight: 2000 },
    shapes: (chart.shaded ?? []).map(([x0, x1]) => {
      const look = { fillcolor: "#d6334f22", line: { width: 1, color: "#d6334f44" }, layer: "below" };
      return { x0, x1, y0: 0, y1: 1, yref: "paper", ...look };
    }),
  };
  if (chart.kind === "bars") {
    common.showlegend &&= chart.series.some(({ name, x }) => x[0] !== name);
    const range = [barCount(chart) - 0.5, -0.5];
    const yaxis = { type: "category", range, automargin: true, ticklabelstandoff: 8, dtick: 1 };
    const xaxis = { ...values, tickangle: 0, nticks: 5 };
    return { ...common, barmode: "relative", bargap: 0.32, xaxis, yaxis, annotations: barTotals(chart) };
  }
  const xaxis = { ...AXIS, ...logAxis(chart.log_x), showline: true };
  xaxis.title = { text: wrapped(chart.x_label, 40), standoff: 8 };
  if (typeof chart.series[0].x[0] === "string") xaxis.type = "category";
  return { ...common, hovermode: "x unified", xaxis, yaxis: values };
}

const barCount = ({ series }) => new Set(series.flatMap(({ x }) => x)).size;

/** Legends and labels add to a chart's height, and take nothing from its plot. */
function giveRoom(element, chart) {
  const wanted = chart.kind === "bars" ? Math.max(BAR_HEIGHT * barCount(chart), 120) : PLOT_HEIGHT;
  for (let tries = 0; tries < 4; tries++) {
    const { height, _size: plot } = element._fullLayout;
    if (Math.abs(plot.h - wanted) > 15) Plotly.relayout(element, { height: height + wanted - plot.h });
  }
}

/** Draws a chart that can be hovered and zoomed, unless it already has its element's width. */
function fitChart(element, chart) {
  const width = element.clientWidth;
  if (element.layout?.width === width) return;
  const config = { displayModeBar: false };
  Plotly.newPlot(element, tracesOf(chart), { ...chartLayout(chart), width, height: PLOT_HEIGHT + 70 }, config);
  giveRoom(element, chart);
  // A zoomed axis may have none of its ticks left.
  element.on("plotly_relayout", (change) => {
    for (const axis of ["x", "y"].filter((name) => element.layout[`${name}axis`].type === "log")) {
      const zoomed = `${axis}axis.range[0]` in change;
      if (zoomed || change[`${axis}axis.autorange`])
        Plotly.relayout(element, { [`${axis}axis.tickmode`]: zoomed ? "auto" : "array" });
    }
  });
}

/** The save buttons in `element` give the chart on white, with its name on its axis. */
function offerChart(element, chart, subject = "") {
  const part = chart.part || subject;
  offerToSave(
    element,
    () => `${part} ${chart.title}`,
    async () => {
      const layout = { ...chartLayout(chart), width: PICTURE_WIDTH, height: PLOT_HEIGHT + 70 };
      layout.font = { family: PICTURE_FONT, size: 14, color: "#000" };
      const text = wrapped(
        chart.unit ? `${chart.title} (${chart.unit})` : chart.title,
        chart.kind === "bars" ? 60 : 32,
      );
      layout[chart.kind === "bars" ? "xaxis" : "yaxis"].title = { text, standoff: 8 };
      if (part) layout.xaxis.title.text += `<br>${wrapped(part, 80)}`;
      const sheet = document.body.appendChild(document.createElement("div"));
      sheet.style.cssText = "position: fixed; left: -9999px";
      Plotly.newPlot(sheet, tracesOf(chart), layout, { staticPlot: true });
      giveRoom(sheet, chart);
      const url = await Plotly.toImage(sheet, { format: "svg", width: null, height: null });
      Plotly.purge(sheet);
      sheet.remove();
      return decodeURIComponent(url.slice(url.indexOf(",") + 1));
    },
  );
}
