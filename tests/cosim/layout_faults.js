// What a reader could not read on the page as it stands, in words.
() => {
  const LEAST_HEIGHT = { strip: 70, bars: 100, other: 180 };
  const faults = [];
  const inSight = (selector, within = document) =>
    [...within.querySelectorAll(selector)].filter((each) => each.checkVisibility());
  const box = (element) => element.getBoundingClientRect();
  const within = (inner, outer) => inner.left >= outer.left - 1 && inner.right <= outer.right + 1;
  // A line of text is higher than its letters.
  const overlap = (a, b) =>
    a.left < b.right - 1 && b.left < a.right - 1 && a.top < b.bottom - 3 && b.top < a.bottom - 3;

  if (document.documentElement.scrollWidth > innerWidth) faults.push("the page scrolls sideways");
  for (const cell of inSight("td, th, .tiles div, select, .heading, .tabs > *, .controls > *, .strip h4 > *")) {
    if (!within(box(cell), box(cell.closest(".card, .stage, main")))) faults.push(`cut off: ${cell.textContent}`);
  }
  for (const plot of inSight(".plot")) {
    const name = plot.dataset.chart ?? plot.closest(".strip").querySelector(".title").textContent;
    const isBars = plot.data[0].orientation === "h";
    const { h, w } = plot._fullLayout._size;
    if (h < LEAST_HEIGHT[plot.closest(".strip") ? "strip" : isBars ? "bars" : "other"] || w < 110)
      faults.push(`${name} is ${w} by ${h}`);
    const labels = [
      ...plot.querySelectorAll(".xtick text, .ytick text, .legendtext, .xtitle, .annotation-text"),
    ].filter((each) => box(each).width);
    const isSlanted = (label) => /rotate\((?!0|-?90)/.test(label.getAttribute("transform"));
    for (const [index, label] of labels.entries()) {
      if (!within(box(label), box(plot)) || box(label).bottom > box(plot).bottom + 3)
        faults.push(`${name} cuts ${label.textContent}`);
      const other = labels
        .slice(0, index)
        .find((each) => !(isSlanted(each) && isSlanted(label)) && overlap(box(each), box(label)));
      if (other) faults.push(`${name} has ${label.textContent} over ${other.textContent}`);
    }
    for (const axis of plot.data.some((trace) => trace[isBars ? "x" : "y"].some(Number.isFinite)) ? ["x", "y"] : []) {
      const least = plot._fullLayout[`${axis}axis`].type === "category" ? 1 : 2;
      if (plot.querySelectorAll(`.${axis}tick text`).length < least) faults.push(`${name} lacks labels along ${axis}`);
    }
  }
  for (const stage of inSight(".stage")) {
    const [map, legend] = [".map", ".legend"].map((part) => box(stage.querySelector(part)));
    if (overlap(map, legend) || map.width < 300 || map.height < 300) faults.push("a map is hidden or small");
  }
  return faults;
};
