// The distribution of a discrete target: a bar for each value, or for each few of a large count.

import { plot } from "./chart.js";
import { byId } from "./dom.js";
import { clamp, exact, percent } from "./numbers.js";
import { evenScale, multiples, roundStep } from "./scales.js";
import { chance } from "./target.js";

/** What to ask for: between these two, a count gets its bars. */
export const REACH = { quantiles: [0.001, 0.999] };

const [FEWEST_BARS, MOST_BARS] = [5, 60];
const WIDEST = 90;
const ROOM_FOR_LABEL = 44;

/** Each has a `value`, the `last` that it holds, and its `probability`. `ask` predicts again. */
export async function barsOf({ probabilities, quantiles: [low, high] }, ask) {
  if (probabilities) return probabilities.map((bar) => ({ ...bar, last: bar.value }));
  const step = roundStep(Math.max((high.value - low.value) / MOST_BARS, 1));
  const first = step * Math.floor(low.value / step);
  const starts = multiples(step, first, Math.max(high.value, first + FEWEST_BARS - 1));
  const { exceedance } = await ask({ thresholds: [...starts, starts.at(-1) + step].map((k) => k - 1) });
  return starts.map((value, at) => {
    const probability = Math.max(exceedance[at].probability - exceedance[at + 1].probability, 0);
    return { value, last: value + step - 1, probability };
  });
}

export function showBars(bars, { mean, intervals: [{ level, lower, upper }] }, { words }) {
  const name = (at) => words?.[at] ?? exact(bars[at].value);
  const span = bars[0].last - bars[0].value + 1;
  const tallest = Math.max(...bars.map(({ probability }) => probability));
  const isFew = bars.length * ROOM_FOR_LABEL <= byId("distribution").clientWidth;
  // The axis counts bars, since an ordinal target's values need not be evenly spaced.
  const shift = span > 1 ? 0 : 0.5; // a bar of several values starts at its label
  const ticks = (most) => {
    const every = isFew ? 1 : roundStep(Math.max(bars.length / most, 1));
    const round = bars.findIndex(({ value }) => value % (every * span) === 0);
    return bars.map((_, at) => at).filter((at) => (at - round) % every === 0);
  };
  const across = { ...evenScale(-shift, bars.length - shift), ticks, label: name };
  const description = isFew
    ? bars.map(({ probability }, at) => `${name(at)}: ${chance(probability)}`).join(", ")
    : "The chance of each value of a new measurement";
  const options = { description, height: 170, top: words ? 22 : 38, across, up: evenScale(0, tallest) };
  const { add, x, y, top, bottom, width } = plot(byId("distribution"), options);

  const pitch = x(1) - x(0);
  const thickness = Math.min(Math.max(0.85 * pitch, 1), WIDEST);
  const middle = (at) => x(at + 0.5 - shift);
  bars.forEach(({ value, last, probability }, at) => {
    const inside = words ? value === 1 : last >= lower && value <= upper;
    const box = { x: middle(at) - thickness / 2, width: thickness, y: y(probability) };
    add("rect", { class: inside ? "doubt" : "luck", ...box, height: bottom - box.y });
  });
  if (!words) {
    const centres = bars.map(({ value, last }) => (value + last) / 2);
    const at = clamp(middle(placeAmong(centres, mean)), x(-shift), x(bars.length - shift));
    add("line", { class: "expected", x1: at, x2: at, y1: top - 22, y2: bottom });
    add("text", { class: "middle", x: clamp(at, 34, width - 34), y: top - 27 }, "expected");
  }
  for (const [at, { probability }] of isFew ? bars.entries() : []) {
    add("text", { class: "middle chance", x: middle(at), y: y(probability) - 5 }, chance(probability));
  }

  const of = span > 1 ? `${exact(span)} values together` : "its value";
  const notes = [
    `A bar's height is the chance of ${of}, and the tallest has ${chance(tallest)}.`,
    `The coloured bars ${span > 1 ? "cover" : "are"} the ${percent(level)} range.`,
  ];
  byId("distribution-note").textContent = words ? "" : notes.join(" ");
}

/** Where `value` lies among increasing `centres`, as an index with a fraction. */
function placeAmong(centres, value) {
  const at = clamp(centres.findLastIndex((centre) => centre <= value), 0, centres.length - 2);
  return centres.length < 2 ? 0 : at + (value - centres[at]) / (centres[at + 1] - centres[at]);
}
