// A map as an SVG file. The code that draws on the page's canvases draws this too.

const LEAST_PICTURE_PX = 720;
const LEGEND_PX = 180;

function addSvg(parent, tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) if (value !== undefined) element.setAttribute(name, value);
  return parent.appendChild(element);
}

/** As much of a canvas's context as the maps use. It adds to an SVG element. */
class SvgContext {
  constructor(element) {
    Object.assign(this, { element, lineCap: "round", path: [], dash: [] });
  }

  add(command, ...numbers) {
    this.path.push(command + numbers.map((number) => +number.toFixed(2)).join(" "));
  }
  beginPath() {
    this.path = [];
  }
  moveTo(x, y) {
    this.add("M", x, y);
  }
  lineTo(x, y) {
    this.add(this.path.length ? "L" : "M", x, y);
  }
  quadraticCurveTo(...points) {
    this.add("Q", ...points);
  }
  rect(x, y, width, height) {
    this.add("M", x, y, x + width, y, x + width, y + height, x, y + height, x, y);
  }
  /** Always a whole circle, which `circle` has begun at its right. */
  arc(x, y, radius) {
    for (const end of [x - radius, x + radius]) this.add("A", radius, radius, 0, 0, 1, end, y);
  }
  setLineDash(dash) {
    this.dash = dash;
  }

  get pen() {
    const ends = { "stroke-linecap": this.lineCap, "stroke-linejoin": "round" };
    const dash = this.dash.join(" ") || undefined;
    return {
      fill: "none",
      stroke: this.strokeStyle,
      "stroke-width": this.lineWidth,
      "stroke-dasharray": dash,
      ...ends,
    };
  }
  shape(look) {
    if (this.path.length) addSvg(this.element, "path", { d: this.path.join(""), opacity: this.globalAlpha, ...look });
  }
  fill() {
    this.shape({ fill: this.fillStyle });
  }
  stroke() {
    this.shape(this.pen);
  }
  text(text, x, y, look) {
    const [, weight, size, family] = this.font.match(/(bold)? ?([\d.]+)px (.*)/);
    const font = { "font-weight": weight, "font-size": size, "font-family": family };
    const anchor = { left: "start", center: "middle", right: "end" }[this.textAlign];
    addSvg(this.element, "text", { x, y, "text-anchor": anchor, ...font, ...look }).textContent = text;
  }
  fillText(text, x, y) {
    this.text(text, x, y, { fill: this.fillStyle });
  }
  strokeText(text, x, y) {
    this.text(text, x, y, this.pen);
  }
}

/** What a view has in sight, at a size for a paper. */
class Picture extends Sheet {
  constructor(view) {
    const file = addSvg(new DocumentFragment(), "svg", {});
    addSvg(file, "rect", { width: "100%", height: "100%", fill: "#fff" });
    const times = Math.max(1, LEAST_PICTURE_PX / Math.max(view.width, view.height));
    const [width, height] = [Math.round(times * view.width), Math.round(times * view.height)];
    addSvg(addSvg(file, "clipPath", { id: "map" }), "rect", { width, height });
    const layer = () => new SvgContext(addSvg(file, "g", { "clip-path": "url(#map)" }));
    super(view.stage, layer(), layer());
    Object.assign(this, { file, width, height, margin: new SvgContext(file) });
    for (const name of ["left", "top", "scale"]) this[name] = times * view[name];
  }

  cleared(context) {
    return context;
  }

  drawCorner(credit) {
    const [right, y, length] = [this.width - 10, this.height - 28, this.bar_m * this.scale];
    paint(this.margin, { stroke: this.colour("names"), width: 1.2 }, () => {
      for (const [dx, dy] of [
        [length, 6],
        [length, 0],
        [0, 0],
        [0, 6],
      ])
        this.margin.lineTo(right - dx, y - dy);
    });
    write(this.margin, this, figure(this.bar_m, "m"), right - length / 2, y - 10, { font: "12px" });
    write(this.margin, this, credit, right, y + 14, { font: "12px", align: "right" });
  }

  /** Copies the entries of the page's legend that are in use, and returns its lower end. */
  drawLegend(title) {
    const left = this.width + 14;
    let y = 16;
    const label = (text, x, look) =>
      write(this.margin, this, text.trim(), left + x, y, { font: "13px", align: "left", ...look });
    label(title, 0, { font: "bold 13px" });
    for (const entry of this.stage.querySelectorAll(".legend li:not([hidden], :has(input:not(:checked)))")) {
      y += 22;
      const [icon, menu] = [entry.querySelector("path"), entry.querySelector("select")];
      if (icon) {
        const { fill, stroke } = getComputedStyle(icon);
        const d = icon.getAttribute("d");
        addSvg(this.file, "path", { d, fill, stroke, "stroke-width": 1.5, transform: `translate(${left + 8} ${y})` });
      }
      if (entry.matches(".ramp")) {
        const gradient = addSvg(this.file, "linearGradient", { id: "ramp" });
        for (let stop = 0; stop <= 8; stop++)
          addSvg(gradient, "stop", { offset: stop / 8, "stop-color": this.shade(stop / 8) });
        addSvg(this.file, "rect", { x: left, y: y - 8, width: 150, height: 9, fill: "url(#ramp)" });
        y += 12;
        label(entry.firstElementChild.textContent, 0);
        label(entry.lastElementChild.textContent, 150, { align: "right" });
      } else {
        label(menu?.value ?? entry.textContent, icon ? 23 : 0);
      }
    }
    return y + 16;
  }
}

/** The text of an SVG file with what `draw` puts on a view, on white, and its legend, scale and credit. */
function pictureOf(view, draw, title) {
  view.stage.classList.add("paper");
  try {
    const picture = new Picture(view);
    draw(picture);
    picture.drawCorner(view.element.querySelector(".credit").textContent);
    const [width, height] = [picture.width + LEGEND_PX, Math.max(picture.height, picture.drawLegend(title))];
    for (const [name, value] of Object.entries({ width, height, viewBox: `0 0 ${width} ${height}` }))
      picture.file.setAttribute(name, value);
    return new XMLSerializer().serializeToString(picture.file);
  } finally {
    view.stage.classList.remove("paper");
  }
}
