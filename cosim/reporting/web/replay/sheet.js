/** Something to draw a map on: a context for what stands still, under one for what moves. */
class Sheet {
  /** Its colours are those of the element `stage`. Subclasses set `width`, `height`, `left`, `top` and `scale`. */
  constructor(stage, back, front) {
    Object.assign(this, { stage, back, front, changes: 0 });
    this.readColours();
  }

  readColours() {
    const style = getComputedStyle(this.stage);
    this.colour = (name) => style.getPropertyValue(`--${name}`).trim();
    this.shades = shadesOf(this.colour("ramp").split(","));
  }

  x(x_m) {
    return this.left + x_m * this.scale;
  }
  y(y_m) {
    return this.top - y_m * this.scale;
  }
  metres(x, y) {
    return [(x - this.left) / this.scale, (this.top - y) / this.scale];
  }

  /** The colour of a share between 0 and 1. */
  shade(share) {
    return this.shades[Math.round(Math.max(0, Math.min(1, share)) * 255)] ?? this.colour("street");
  }

  /** A round length for the scale bar. */
  get bar_m() {
    const decade_m = 10 ** Math.floor(Math.log10(120 / this.scale));
    return decade_m * [5, 2, 1].find((times) => times * decade_m * this.scale <= 120.01);
  }
}

/** 256 colours along a gradient. */
function shadesOf(stops) {
  const context = new OffscreenCanvas(256, 1).getContext("2d");
  context.fillStyle = context.createLinearGradient(0, 0, 256, 0);
  stops.forEach((stop, index) => context.fillStyle.addColorStop(index / (stops.length - 1), stop.trim()));
  context.fillRect(0, 0, 256, 1);
  const { data } = context.getImageData(0, 0, 256, 1);
  return Array.from({ length: 256 }, (_, index) => `rgb(${data.subarray(4 * index, 4 * index + 3)})`);
}
