// How the page speaks of a model's target. The mean of a yes or a no is a chance, in percent.

import { shorten } from "./dom.js";
import { exact, figure, rounder, rounding, tidy } from "./numbers.js";

/**
 * `details` is the reply of GET /models/{name}. Only a yes/no target has `words`, for 0 and 1.
 * `rounding` spells predictions, `changes` spells differences, and `size` a deviation on its own.
 */
export function toTarget({ target: name, recipe: { target_type: type, trials }, target_labels, family: { has_mass: hasMass } }) {
  const isDiscrete = type !== "continuous";
  if (type !== "binary" || trials) {
    return { name, isDiscrete, hasMass, noun: "expected value", rounding, changes: rounder, size: figure, tick: exact };
  }
  const words = target_labels?.map((word) => `“${shorten(word, 20)}”`) ?? ["no (0)", "yes (1)"];
  return {
    name,
    isDiscrete,
    hasMass,
    words,
    noun: `chance of ${words[1]}`,
    rounding: () => () => chance,
    changes: (spread) => (share) => `${rounder(100 * spread)(100 * share)}\xa0points`,
    size: (share) => `${figure(100 * share)}\xa0points`,
    tick: (share) => `${exact(tidy(100 * share))}%`,
  };
}

/** A probability, with more digits towards 0 and 1. */
export function chance(p) {
  const rest = Math.min(p, 1 - p);
  if (rest < 1e-4) return p < 0.5 ? "<0.01%" : ">99.99%";
  return `${(100 * p).toFixed(rest < 0.001 ? 2 : rest < 0.1 ? 1 : 0)}%`;
}
