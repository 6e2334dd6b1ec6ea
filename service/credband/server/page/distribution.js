// The distribution of a new measurement: a histogram from its quantiles, so area is probability.

import { plot } from "./chart.js";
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

const BARS = 50;
let lastScale = null;

export function showDistribution({ mean, intervals: [{ level }], quantiles, exceedance }) {
  const across = (lastScale = scaleOf(quantiles, mean));
  const atZero = quantiles[0].value === 0 ? 1 - exceedance[0].probability : 0;
  const known = atZero ? [{ p: atZero, value: 0 }, ...quantiles.filter(({ value }) => value)] : quantiles;
  const below = (edge) => chanceBelow(known, across.at(edge / BARS));
  const bars = Array.from({ length: BARS }, (_, bar) => [bar ? below(bar) : 0, below(bar + 1)]);
  const tallest = Math.max(...bars.map(([from, to]) => to - from));
  const description = "The chance of each value of a new measurement";
  const up = evenScale(0, tallest);
  const chart = plot(byId("distribution"), { description, height: 170, top: 22, across, up });
  const { add, x, y, left, right, top, bottom } = chart;

  const width = (right - left) / BARS;
  bars.forEach(([from, to], bar) => {
    const inside = Math.min(to, (1 + level) / 2) - Math.max(from, (1 - level) / 2);
    for (const [kind, chance] of Object.entries({ luck: to - from, doubt: inside })) {
      if (chance <= 0) continue;
      const least = chance > 0.001 && tallest > 0.25 ? 2 : 0; // beside a spike, a tail must show
      const box = { x: left + bar * width, width: width - 1, y: Math.min(y(chance), bottom - least) };
      add("rect", { class: kind, ...box, height: bottom - box.y });
    }
  });
  add("line", { class: "expected", x1: x(mean), x2: x(mean), y1: top - 4, y2: bottom });
  const labelAt = clamp(x(mean), 34, chart.width - 34);
  add("text", { class: "middle", x: labelAt, y: top - 10 }, "expected");

  const notes = [
    `A bar's height is its chance, and the tallest has ${percent(tallest)}.`,
    `The coloured part is the ${percent(level)} range.`,
  ];
  if (atZero >= 0.005) {
    notes.push(`There is a ${percent(atZero)} chance of exactly zero.`);
    const beside = { x: x(0) + width + 4, y: Math.min(y(atZero) + 10, bottom - 6) };
    add("text", { class: "chance", ...beside }, `exactly 0: ${percent(atZero)}`);
  }
  if (across.isLog) notes.push(LOG_NOTE);
  byId("distribution-note").textContent = notes.join(" ");
}

function chanceBelow(quantiles, value) {
  const next = quantiles.findIndex((quantile) => quantile.value > value);
  if (next < 1) return next ? 1 : 0;
  const [a, b] = [quantiles[next - 1], quantiles[next]];
  return a.p + ((b.p - a.p) * (value - a.value)) / (b.value - a.value);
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
