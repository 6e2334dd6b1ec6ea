// The distribution of a new measurement, drawn from its quantiles.

import { plot, through } from "./chart.js";
import { byId } from "./dom.js";
import { clamp, percent } from "./numbers.js";
import { LOG_NOTE, evenScale, logScale, spansDecades } from "./scales.js";

/** What to ask for. The probabilities crowd towards 0 and 1, so the tails are drawn too. */
export const SHAPE = {
  quantiles: Array.from(
    { length: 99 },
    (_, index) => (1 - Math.cos((Math.PI * (index + 0.5)) / 99)) / 2,
  ),
  thresholds: [0],
};

let lastScale = null;

export function showDistribution({ mean, intervals: [interval], quantiles, exceedance }) {
  // A target that is never negative can have a chance of being exactly zero. That has no density.
  const atZero = quantiles[0].value === 0 ? 1 - exceedance[0].probability : 0;
  const spread = atZero
    ? [{ p: atZero, value: 0 }, ...quantiles.filter((q) => q.value > 0)]
    : quantiles;
  const across = (lastScale = scaleOf(quantiles, mean));
  const curve = density(spread, across);
  const up = evenScale(0, ceiling(curve));
  const description = "The chance of each value of a new measurement";
  const chart = plot(byId("distribution"), { description, height: 170, top: 22, across, up });
  const { add, x, y, top, bottom } = chart;

  const outline = (low, high) =>
    within(curve, low, high).map((point) => [x(point.value), Math.max(top, y(point.height))]);
  const area = (low, high) => through([[x(low), bottom], ...outline(low, high), [x(high), bottom]]);
  add("polygon", { class: "tail", points: area(across.low, across.high) });
  add("polygon", { class: "noise", points: area(interval.lower, interval.upper) });
  add("polyline", { class: "outline", points: through(outline(across.low, across.high)) });
  add("line", { class: "expected", x1: x(mean), x2: x(mean), y1: top - 4, y2: bottom });
  const labelAt = clamp(x(mean), 34, chart.width - 34);
  add("text", { class: "middle", x: labelAt, y: top - 10 }, "expected");

  const notes = [`Higher is likelier. The coloured part is the ${percent(interval.level)} range.`];
  if (atZero >= 0.005) {
    const y1 = bottom - atZero * (bottom - top);
    add("line", { class: "spike", x1: x(0), x2: x(0), y1, y2: bottom });
    notes.push(`The bar at 0 is the ${percent(atZero)} chance of exactly zero.`);
  }
  if (across.isLog) notes.push(LOG_NOTE);
  byId("distribution-note").textContent = notes.join(" ");
}

/** A scale that holds the mean and the widest interval on offer, but not all of a long tail. */
function scaleOf(quantiles, mean) {
  const at = (p) => quantiles.findLast((quantile) => quantile.p <= p).value;
  const [low, high] = [Math.min(at(0.004), mean), Math.max(at(0.998), mean)];
  const [least, most] = [at(0.001), Math.max(at(0.9995), mean)];
  if (spansDecades(low, high) && least > 0 && at(0.5) < high / 20) {
    return logScale(least, most);
  }
  // The axis stays while the curve fits it, so that a slider moves the curve and not the labels.
  if (lastScale && !lastScale.isLog) {
    const [from, to] = [low, high].map(lastScale.place);
    if (from >= 0 && to <= 1 && to - from > 0.4) return lastScale;
  }
  const margin = (high - low) / 5;
  return evenScale(Math.max(low - margin, least < 0 ? -Infinity : 0), high + margin);
}

/** Chance per unit of the axis, between each quantile and the next. */
function density(quantiles, scale) {
  return quantiles
    .slice(1)
    .map((next, index) => {
      const { p, value } = quantiles[index];
      const [from, to] = [value, next.value].map(scale.place);
      return {
        value: scale.at((from + to) / 2),
        height: (next.p - p) / (to - from),
        width: to - from,
      };
    })
    .filter(({ width }) => width > 0);
}

/** The highest point, leaving out any spike too thin to see, which would flatten the rest. */
function ceiling(curve) {
  let seen = 0;
  const byHeight = curve.toSorted((a, b) => b.height - a.height);
  return 1.02 * (byHeight.find(({ width }) => (seen += width) > 0.01)?.height ?? 1);
}

/** The part of the curve from `low` to `high`, with a point at each end. */
function within(curve, low, high) {
  const pointAt = (value) => {
    const index = curve.findIndex((point) => point.value >= value);
    if (index < 1) return { value, height: index === 0 && value === 0 ? curve[0].height : 0 };
    const [a, b] = [curve[index - 1], curve[index]];
    const share = (value - a.value) / (b.value - a.value);
    return { value, height: a.height + share * (b.height - a.height) };
  };
  return [pointAt(low), ...curve.filter(({ value }) => low < value && value < high), pointAt(high)];
}
