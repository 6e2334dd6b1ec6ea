// A mixture's parts add up to one total, so when one changes the others must make way.

import { clamp, magnitude } from "./numbers.js";

const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const dusted = (value) => Number(value.toPrecision(12));

/** `details` is the reply of GET /models/{name}. Each part has its `name`, `min` and `max`. */
export const toMixtures = ({ totals, features }) =>
  totals.map(({ parts, total }) => ({ total, parts: features.filter(({ name }) => parts.includes(name)) }));

export const mixtureOf = (mixtures, name) =>
  mixtures.find(({ parts }) => parts.some((part) => part.name === name));

/** What the parts add up to in `row`, or null if any has no value. */
export function sumOf({ parts }, row) {
  const values = parts.map(({ name }) => row[name]);
  return values.every(Number.isFinite) ? dusted(sum(values)) : null;
}

/** `row` at its total. All parts but the `held` one keep their proportions, within their ranges. */
export function balanced(mixture, row, held = null) {
  if (!mixture || [null, mixture.total].includes(sumOf(mixture, row))) return row;
  const wanted = mixture.total - (held === null ? 0 : row[held]);
  // A part at its least has next to no weight, so it rises only when the others are full.
  const others = mixture.parts
    .filter(({ name }) => name !== held)
    .map((part) => ({ ...part, weight: Math.max((row[part.name] - part.min) / (part.max - part.min), 1e-6) }))
    .sort((a, b) => b.weight - a.weight); // the first to be full come first
  const claim = ({ weight, min, max }) => weight * (max - min);
  let spare = wanted - sum(others.map(({ min }) => min));
  others.forEach((part, at) => {
    const { min, max } = part;
    const share = clamp((spare * claim(part)) / sum(others.slice(at).map(claim)), 0, max - min);
    const step = 10 ** (magnitude(max - min) - 2);
    part.value = clamp(dusted(Math.round((min + share) / step) * step), min, max);
    spare -= share;
  });
  // What rounding left over goes to the part with the most room for it.
  const left = wanted - sum(others.map(({ value }) => value));
  const room = ({ value, min, max }) => (left > 0 ? max - value : value - min);
  const roomiest = others.reduce((best, part) => (room(part) > room(best) ? part : best));
  const decimals = clamp(10 - magnitude(mixture.total), 0, 100);
  roomiest.value = Number(Math.max(roomiest.value + left, 0).toFixed(decimals));
  return { ...row, ...Object.fromEntries(others.map(({ name, value }) => [name, value])) };
}
