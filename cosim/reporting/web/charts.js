// Draws a Chart of content.py with Plotly.

const STRIP_MARGIN = { l: 44, r: 8, t: 4 };
const AXIS = { gridcolor: "#edf0f4", linecolor: "#c9d1dc", zeroline: false, automargin: true, exponentformat: "SI" };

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

function barTraces(series) {
  return [
    {
      type: "bar",
      orientation: "h",
      name: asText(series.name),
      y: series.x.map(asText),
      x: series.y,
      marker: { color: series.colour },
      text: series.y.map((value) => figure(value)),
      textposition: "outside",
      cliponaxis: false,
      hovertemplate: "%{y}: %{x:,.6~r}<extra></extra>",
    },
  ];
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
  const values = { ...AXIS, rangemode: chart.from_zero ? "tozero" : "normal" };
  const named = chart.series.filter((series) => !series.faint).length > 1;
  const common = {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#465366" },
    margin: { l: 10, r: 10, t: 10, b: 10 },
    showlegend: named,
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
  };
  if (chart.bars) {
    const labels = { type: "category", autorange: "reversed", automargin: true, ticklabelstandoff: 8, dtick: 1 };
    common.margin.r = 64; // for the figure at the end of the longest bar
    return { ...common, barmode: "overlay", bargap: 0.32, xaxis: values, yaxis: labels };
  }
  const xaxis = { ...AXIS, showline: true, title: { text: asText(chart.x_label), standoff: 8 } };
  if (chart.log_x) Object.assign(xaxis, { type: "log", dtick: "D2", tickformat: ",~r", minorloglabels: "complete" });
  return { ...common, hovermode: "x unified", xaxis, yaxis: values };
}

/** A chart that can be hovered, zoomed and saved. */
function drawChart(element, chart) {
  const traces = chart.series.flatMap(chart.bars ? barTraces : lineTraces);
  return Plotly.newPlot(element, traces, chartLayout(chart), {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["toImage", "resetScale2d"]],
    toImageButtonOptions: { format: "svg", filename: chart.name },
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
