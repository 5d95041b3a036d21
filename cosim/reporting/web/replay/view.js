/** A map on the page, which can be dragged, zoomed and saved. */
class View extends Sheet {
  /**
   * `draw(sheet)` draws the map, on this view or on a picture of it, and `redraw()` asks for that after each change of
   * view. `name()` names a picture, `describe(x, y)` names what is under a pixel, and `pick` takes clicks.
   */
  constructor(element, bounds_m, { draw, redraw, name, describe, pick }) {
    super(element.closest(".stage"), ...[...element.querySelectorAll("canvas")].map((each) => each.getContext("2d")));
    Object.assign(this, { element, bounds_m, redraw, untouched: true });
    this.refit();
    refitters.push(() => this.refit() && draw(this));
    this.listen(describe, pick);
    offerToSave(element, name, () => pictureOf(this, draw, name()));
  }

  /** Clear a canvas, and set it to draw in the page's pixels. */
  cleared(context) {
    context.reset();
    context.scale(this.density, this.density);
    context.lineCap = context.lineJoin = "round";
    return context;
  }

  /** Follows its element's size and colours, and tells whether it had to. */
  refit() {
    const [width, height] = [Math.max(this.element.clientWidth, 99), Math.max(this.element.clientHeight, 99)];
    const shape = [width, height, devicePixelRatio, this.colour("ground")].join();
    if (shape === this.shape) return false;
    if (!this.untouched) this.move((width - this.width) / 2, (height - this.height) / 2);
    Object.assign(this, {
      width,
      height,
      shape,
      density: Math.max(devicePixelRatio, this.stage.closest(".paper") ? 2 : 1),
    });
    for (const { canvas } of [this.back, this.front])
      [canvas.width, canvas.height] = [width * this.density, height * this.density];
    if (this.untouched) this.fit();
    this.readColours();
    this.changed();
    return true;
  }

  fit() {
    const [left, bottom, right, top] = this.bounds_m;
    this.scale = this.fittedScale = Math.min((this.width - 50) / (right - left), (this.height - 50) / (top - bottom));
    this.left = (this.width - (left + right) * this.scale) / 2;
    this.top = (this.height + (bottom + top) * this.scale) / 2;
    this.untouched = true;
  }

  /** Moves a place to the middle, unless it is in sight. */
  reveal({ x_m, y_m }) {
    const [dx, dy] = [this.width / 2 - this.x(x_m), this.height / 2 - this.y(y_m)];
    if (Math.abs(dx) < this.width / 2 - 10 && Math.abs(dy) < this.height / 2 - 10) return;
    this.move(dx, dy);
    this.changed();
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
    const bar = this.element.querySelector(".scale");
    bar.style.width = `${this.bar_m * this.scale}px`;
    bar.textContent = figure(this.bar_m, "m");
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
    canvas.onpointerleave = canvas.onpointercancel = () => {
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
