const NARROW_PX = 560; // too little to leave room for the legend

/** A map that can be dragged and zoomed: a canvas for what stands still, under one for what moves. */
class View {
  /** `redraw()` follows each change of view. `describe(x, y)` names what is under a pixel, and `pick` takes clicks. */
  constructor(element, bounds_m, { redraw, describe, pick }) {
    Object.assign(this, { element, bounds_m, redraw, changes: 0, untouched: true });
    [this.back, this.front] = [...element.querySelectorAll("canvas")].map((canvas) => canvas.getContext("2d"));
    const style = getComputedStyle(element);
    this.colour = (name) => style.getPropertyValue(`--${name}`).trim();
    this.shades = shadesOf(this.colour("ramp").split(","));
    this.resize();
    new ResizeObserver(() => {
      this.resize();
      redraw();
    }).observe(element);
    this.listen(describe, pick);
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

  /** Clear a canvas, and set it to draw in the page's pixels. */
  cleared(context) {
    context.reset();
    context.scale(devicePixelRatio, devicePixelRatio);
    context.lineCap = context.lineJoin = "round";
    return context;
  }

  resize() {
    [this.width, this.height] = [Math.max(this.element.clientWidth, 99), Math.max(this.element.clientHeight, 99)];
    for (const { canvas } of [this.back, this.front]) {
      [canvas.width, canvas.height] = [this.width * devicePixelRatio, this.height * devicePixelRatio];
    }
    if (this.untouched) this.fit();
    this.changed();
  }

  fit() {
    const [left, bottom, right, top] = this.bounds_m;
    const legend = this.width > NARROW_PX ? this.element.querySelector(".legend").offsetWidth : 0;
    this.scale = this.fittedScale = Math.min(
      (this.width - legend - 40) / (right - left),
      (this.height - 30) / (top - bottom),
    );
    this.left = (this.width + legend - (left + right) * this.scale) / 2;
    this.top = (this.height + (bottom + top) * this.scale) / 2;
    this.untouched = true;
  }

  zoom(factor, x, y) {
    const scale = Math.max(this.fittedScale / 3, Math.min(this.scale * factor, Math.max(16, this.fittedScale)));
    this.move((x - this.left) * (1 - scale / this.scale), (y - this.top) * (1 - scale / this.scale));
    this.scale = scale;
  }

  move(dx, dy) {
    [this.left, this.top, this.untouched] = [this.left + dx, this.top + dy, false];
  }

  changed() {
    this.changes++;
    const decade_m = 10 ** Math.floor(Math.log10(120 / this.scale));
    const length_m = decade_m * [5, 2, 1].find((times) => times * decade_m * this.scale <= 120.01);
    const bar = this.element.querySelector(".scale");
    bar.style.width = `${length_m * this.scale}px`;
    bar.textContent = figure(length_m, "m");
  }

  listen(describe, pick) {
    const { canvas } = this.front;
    const tip = this.element.querySelector(".tip");
    const update = () => {
      tip.hidden = true;
      this.changed();
      this.redraw();
    };
    let drag = null;
    canvas.onpointerdown = (event) => {
      if (event.button || !event.isPrimary) return;
      drag = { x: event.offsetX, y: event.offsetY, moved: false };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = ({ offsetX: x, offsetY: y, isPrimary }) => {
      if (!drag) {
        tip.textContent = describe(x, y) ?? "";
        tip.hidden = !tip.textContent;
        tip.style.left = `${Math.min(x + 14, this.width - 200)}px`;
        tip.style.top = `${Math.min(y + 14, this.height - 44)}px`;
      } else if (isPrimary && (drag.moved || Math.hypot(x - drag.x, y - drag.y) > 4)) {
        this.move(x - drag.x, y - drag.y);
        drag = { x, y, moved: true };
        update();
      }
    };
    canvas.onpointerup = ({ offsetX, offsetY }) => {
      if (drag && !drag.moved) pick?.(offsetX, offsetY);
      drag = null;
    };
    canvas.onpointerleave = () => {
      [tip.hidden, drag] = [true, null];
    };
    // The wheel scrolls the page past a map until that map has been clicked. A pinch arrives with ctrlKey.
    canvas.tabIndex = 0;
    canvas.addEventListener(
      "wheel",
      (event) => {
        if (document.activeElement !== canvas && !event.ctrlKey) return;
        event.preventDefault();
        this.zoom(Math.exp(-event.deltaY / 400), event.offsetX, event.offsetY);
        update();
      },
      { passive: false },
    );
    canvas.ondblclick = ({ offsetX, offsetY }) => {
      this.zoom(2, offsetX, offsetY);
      update();
    };
    for (const button of this.element.querySelectorAll("[data-zoom]")) {
      const factor = Number(button.dataset.zoom);
      button.onclick = () => {
        factor ? this.zoom(factor, this.width / 2, this.height / 2) : this.fit();
        update();
      };
    }
  }

  /** Of places with `x_m` and `y_m`, the one nearest to a pixel, if it is within `reach` pixels. */
  nearest(places, x, y, reach) {
    let found;
    for (const place of places) {
      const distance = Math.hypot(this.x(place.x_m) - x, this.y(place.y_m) - y);
      if (distance < reach) [found, reach] = [place, distance];
    }
    return found;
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
