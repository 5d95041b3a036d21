// Draws a Chart of content.py with Plotly.

const LOG_AXIS = { type: "log", dtick: "D2", tickformat: ",~r", minorloglabels: "complete" };
const INK = "#17212f";
const STRIP_MARGIN = { l: 44, r: 8, t: 4 };
const AXIS = { gridcolor: "#edf0f4", linecolor: "#c9d1dc", zeroline: false, automargin: true, exponentformat: "power" };

/** A number to three digits, or in full if it has more before the point. */
function figure(value, unit = "") {
  if (!Number.isFinite(value)) return "–";
  const digits = Math.abs(value) >= 100 ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: 3 };
  return value.toLocaleString("en-US", digits) + (unit === "%" || !unit ? unit : ` ${unit}`);
}

/** Plotly reads tags and TeX in labels, so users' names are escaped. */
function asText(label) {
  return label.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;").replaceAll("$", "&#36;");
}

/** A series with whiskers, and its label under the pointer, whose value is on the axis `along`. */
function withIntervals({ name, y, low, high }, along, colour) {
  const reach = (ends, sign) => ends.map((end, index) => (end === null ? 0 : sign * (end - y[index])));
  const interval = (index) =>
    Number.isFinite(low?.[index]) ? `(${figure(low[index])} to ${figure(high[index])})` : "";
  return {
    name: asText(name),
    [along]: y,
    [`error_${along}`]: low && { array: reach(high, 1), arrayminus: reach(low, -1), color: colour, thickness: 1.3 },
    customdata: y.map((_, index) => interval(index)),
    hovertemplate: `%{${along}:,.6~r} %{customdata}`,
  };
}

const positions = ({ x }) => x.map((each) => (typeof each === "string" ? asText(each) : each));

function barTraces(series) {
  const text = series.low ? undefined : series.y.map((value) => figure(value));
  const look = { marker: { color: series.colour }, text, textposition: "outside", cliponaxis: false };
  return [{ type: "bar", orientation: "h", y: positions(series), ...withIntervals(series, "x", INK), ...look }];
}

function columnTraces(series) {
  return [{ type: "bar", x: positions(series), ...withIntervals(series, "y", INK), marker: { color: series.colour } }];
}

function pointTraces(series) {
  const look = { mode: "lines+markers", marker: { size: 7 }, line: { color: series.colour, width: 1.8 } };
  return [{ x: positions(series), ...withIntervals(series, "y", series.colour), ...look }];
}

function lineTraces(series) {
  const { x, y, low, high, colour, faint } = series;
  const name = asText(series.name);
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
  if (!low) return [line];
  const edge = { x, legendgroup: name, mode: "lines", line: { width: 0 }, hoverinfo: "skip", showlegend: false };
  return [{ ...edge, y: low }, { ...edge, y: high, fill: "tonexty", fillcolor: `${colour}29` }, line];
}

function chartLayout(chart) {
  const values = { ...AXIS, ...(chart.log_y && LOG_AXIS), rangemode: chart.from_zero ? "tozero" : "normal" };
  const named = chart.series.some(({ name, faint }) => !faint && name !== chart.title);
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#465366" },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: named,
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
  };
  if (chart.kind === "bars") {
    common.showlegend &&= chart.series.some(({ name, x }) => x[0] !== name);
    const labels = { type: "category", autorange: "reversed", automargin: true, ticklabelstandoff: 8, dtick: 1 };
    common.margin.r = 64; // for the figure at the end of the longest bar
    return { ...common, barmode: "overlay", bargap: 0.32, xaxis: values, yaxis: labels };
  }
  const xaxis = { ...AXIS, showline: true, title: { text: asText(chart.x_label), standoff: 8 } };
  if (typeof chart.series[0].x[0] === "string") xaxis.type = "category";
  else if (chart.log_x) Object.assign(xaxis, LOG_AXIS);
  return { ...common, hovermode: "x unified", xaxis, yaxis: values };
}

/** A chart that can be hovered and zoomed. */
function drawChart(element, chart) {
  const tracesOf = { lines: lineTraces, points: pointTraces, bars: barTraces, columns: columnTraces };
  const traces = chart.series.flatMap(tracesOf[chart.kind]);
  return Plotly.newPlot(element, traces, chartLayout(chart), {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["resetScale2d"]],
  });
}

/** A chart over time, with fixed margins so that a cursor can move over it without a redraw. */
function drawStrip(element, chart, range_s, bottom, labelled) {
  const layout = chartLayout(chart);
  const title = labelled ? { text: "Simulation time (s)", standoff: 2 } : undefined;
  layout.font.size = 11;
  Object.assign(layout, { margin: { ...STRIP_MARGIN, b: bottom }, showlegend: false });
  Object.assign(layout.xaxis, { range: range_s, title, automargin: false, tickformat: ",~f" });
  Object.assign(layout.yaxis, { automargin: false, nticks: 5 });
  layout.shapes = (chart.shaded ?? []).map(([x0, x1]) => ({
    x0,
    x1,
    y0: 0,
    y1: 1,
    yref: "paper",
    fillcolor: "#d6334f22",
    line: { width: 0 },
    layer: "below",
  }));
  return Plotly.newPlot(element, chart.series.flatMap(lineTraces), layout, { staticPlot: true, responsive: true });
}
