// The prediction as one column varies and the others stay, with the bands of noise and of doubt.

import { drawBar, drawGuide, plot, rowPlot, through, widthOf } from "./chart.js";
import { byId, html, shorten } from "./dom.js";
import { exact, percent, toPoint } from "./numbers.js";
import { LOG_NOTE, evenScale, scaleFor } from "./scales.js";

const MOST_LABELS = 30;
const SKEW_NOTE = "Where the line leaves the range, a small chance of far values pulls the average.";

/** The values of `column` to ask about, given the one in the form. */
export function valuesAlong({ labels, stops, between, inStepWith, start }, current) {
  if (!labels) return inStepWith?.(current ?? start) ?? between ?? stops;
  const first = labels.length ? labels.slice(0, MOST_LABELS) : [current];
  return current === null || first.includes(current) ? first : [...first.slice(0, -1), current];
}

/** `predictions` answer `valuesAlong(column, current)`, and `mean` is the form's own answer. */
export function showSlice({ target, column, current, mean, predictions, roundingAt, isPart }) {
  const points = valuesAlong(column, current).map((value, index) => ({ value, ...toPoint(predictions[index]) }));
  const bands = target.words ? { doubt } : { noise, doubt }; // a new yes or no may be either
  const ends = points.flatMap((point) => [point.mean, ...Object.values(bands).flatMap((band) => band(point))]);
  const [low, high] = [Math.min(...ends), Math.max(...ends)];
  const scale = { ...(target.words ? evenScale(0, high) : scaleFor(low, high)), label: target.tick };
  const what = target.words ? `the ${target.noun}` : shorten(target.name, 60);
  const description = `How ${what} changes with ${shorten(column.name, 60)}`;
  const draw = column.labels ? drawLabels : drawCurve;
  draw({ description, column, points, bands, scale, current, mean });
  byId("slice").prepend(html("p", { class: "caption" }, description));

  const level = percent(points[0].level);
  const notes = [
    isPart ? "The mixture’s other parts make way, to keep its total." : "Your other values stay as they are.",
    target.words ? `The ${level} range` : `Both ranges are ${level}. The inner one`,
    "is wide where training had few rows like these.",
  ];
  if (column.isOpen || column.labels?.length > points.length) {
    notes.push("Only the commonest choices are drawn.");
  }
  if (column.between) notes.push(`Training rows mostly have one of: ${column.stops.map(column.show).join("; ")}.`);
  if (current !== null && !column.labels && !isDrawn(column, current)) {
    notes.push(`Your value, ${column.show(current)}, lies beyond the chart.`);
  }
  const leaves = ({ mean, lower, upper }) => mean < lower || mean > upper;
  if (bands.noise && points.some(leaves)) notes.push(SKEW_NOTE);
  if (column.keeps) notes.push(`Every date drawn has the same ${column.keeps}.`);
  if (scale.isLog || column.scale?.isLog) notes.push(LOG_NOTE);
  byId("slice-note").textContent = notes.join(" ");
  byId("slice-table").replaceChildren(table(column, points, target, roundingAt));
}

const isDrawn = ({ scale, toNumber }, value) => scale.low <= toNumber(value) && toNumber(value) <= scale.high;
const noise = ({ lower, upper }) => [lower, upper];
const doubt = ({ mean_lower, mean_upper }) => [mean_lower, mean_upper];

function drawCurve({ description, column, points, bands, scale, current, mean }) {
  const ticks = scale.ticks(6);
  const left = widthOf(ticks.map(scale.label)) + 16;
  const options = { description, height: 240, across: column.scale, up: scale, left, right: 8 };
  const chart = plot(byId("slice"), options);
  for (const tick of ticks) drawGuide(chart, chart.y(tick), scale.label(tick));

  const x = (value) => chart.x(column.toNumber(value));
  const line = (height) => points.map((point) => [x(point.value), chart.y(height(point))]);
  for (const [kind, band] of Object.entries(bands)) {
    const [lower, upper] = [0, 1].map((end) => line((point) => band(point)[end]));
    chart.add("polygon", { class: kind, points: through([...lower, ...upper.reverse()]) });
  }
  chart.add("polyline", { class: "expected", points: through(line((point) => point.mean)) });
  if (current !== null && isDrawn(column, current)) {
    chart.add("circle", { class: "yours", cx: x(current), cy: chart.y(mean), r: 5.5 });
  }
}

function drawLabels({ description, column, points, bands, scale, current }) {
  const names = points.map(({ value }) => column.show(value));
  const chart = rowPlot(byId("slice"), { description, names, across: scale });
  points.forEach((point, index) => {
    const [x, y] = [chart.x(point.mean), chart.y(index)];
    for (const [kind, band] of Object.entries(bands)) drawBar(chart, index, band(point), kind);
    chart.add("line", { class: "expected", x1: x, x2: x, y1: y - 9, y2: y + 9 });
    if (point.value === current) chart.add("circle", { class: "yours", cx: x, cy: y, r: 5.5 });
  });
}

function table(column, points, target, roundingAt) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell)));
  const titles = target.words ? ["Chance", "Its range"] : ["Expected", "Average", "New measurement"];
  const head = row("th", [shorten(column.name, 30), ...titles]);
  const rows = points.map((point) => {
    const spell = roundingAt(point);
    const ranges = [doubt(point).map(spell), noise(point).map(target.isDiscrete ? exact : spell)];
    const figures = [spell(point.mean), ...ranges.map((ends) => ends.join(" to "))];
    return row("td", [shorten(column.show(point.value), 30), ...figures.slice(0, titles.length)]);
  });
  return html("table", {}, html("thead", {}, head), html("tbody", {}, ...rows));
}
