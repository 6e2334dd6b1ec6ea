// What the charts share. They are drawn in pixels, so their text keeps its size on a phone.

import { shorten, svg } from "./dom.js";
import { clamp } from "./numbers.js";

const LETTER = 7; // about the width of one letter of a label
const OVERHANG = 12; // how far a label may reach into the card's padding
const ROW = 28;

export const widthOf = (labels) => LETTER * Math.max(0, ...labels.map((label) => label.length));

/** An empty plot in place of what `holder` held. `x` and `y` turn values into pixels. */
export function plot(holder, { description, height, across, up, left = 4, top = 10, right = 4 }) {
  const width = holder.clientWidth;
  const viewBox = `0 0 ${width} ${height}`;
  const root = svg("svg", { viewBox, role: "img", "aria-label": description });
  holder.replaceChildren(root);
  const box = { left, top, right: width - right, bottom: height - 26 };
  const chart = {
    ...box,
    width,
    x: (value) => box.left + across.place(value) * (box.right - box.left),
    y: (value) => box.bottom - up.place(value) * (box.bottom - box.top),
    add: (...element) => root.appendChild(svg(...element)),
  };
  drawAxis(chart, across);
  return chart;
}

/** A plot with a row for each of `names`. `y` takes a row's index. */
export function rowPlot(holder, { names, ...options }) {
  const labels = names.map((name) => shorten(name, holder.clientWidth / 3 / LETTER));
  const up = { place: (index) => 1 - (index + 0.5) / names.length };
  const height = ROW * names.length + 36;
  const chart = plot(holder, { right: 10, ...options, up, height, left: widthOf(labels) + 20 });
  labels.forEach((label, index) => drawGuide(chart, chart.y(index), label));
  return chart;
}

/** A faint line across the plot, with a label at its left. */
export function drawGuide({ add, left, right }, y, label) {
  add("line", { class: "guide", x1: left, x2: right, y1: y, y2: y });
  add("text", { class: "end", x: left - 10, y: y + 4 }, label);
}

/** A bar from `low` to `high` in one row of a `rowPlot`. */
export function drawBar({ add, x, y }, index, [low, high], kind) {
  const width = Math.max(x(high) - x(low), 3); // a narrow range must still show
  add("rect", { class: kind, x: (x(low) + x(high) - width) / 2, y: y(index) - 7, width, height: 14, rx: 3 });
}

/** The `points` attribute for pairs of pixels. */
export const through = (points) => points.map((pair) => pair.map((n) => n.toFixed(1))).join(" ");

function drawAxis({ add, x, left, right, bottom, width }, scale) {
  add("line", { class: "axis", x1: left, x2: right, y1: bottom, y2: bottom });
  const room = Math.max(50, widthOf(scale.ticks(8).map(scale.label)) + 24);
  let taken = -Infinity; // where the last label ended
  for (const tick of scale.ticks(clamp((right - left) / room, 4, 10))) {
    const label = scale.label(tick);
    const half = widthOf([label]) / 2;
    const middle = clamp(x(tick), half - OVERHANG, width - half + OVERHANG);
    if (middle - half < taken) continue;
    taken = middle + half + LETTER;
    add("line", { class: "axis", x1: x(tick), x2: x(tick), y1: bottom, y2: bottom + 4 });
    add("text", { class: "middle", x: middle, y: bottom + 19 }, label);
  }
}
