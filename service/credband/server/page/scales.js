// A scale places values between 0 (its `low`) and 1 (its `high`), and names round ones on the way.

import { exact, magnitude, tidy } from "./numbers.js";

export const LOG_NOTE = "The values span a wide range, so equal steps on the axis multiply them.";

/** Positive values that span two powers of ten would crowd into one end of an even scale. */
export const spansDecades = (low, high) => low > 0 && high > 100 * low;

export const scaleFor = (low, high) => (spansDecades(low, high) ? logScale : evenScale)(low, high);

export function evenScale(low, high) {
  if (high <= low) high = low + (Math.abs(low) / 100 || 1);
  return {
    low,
    high,
    place: (value) => (value - low) / (high - low),
    at: (place) => low + place * (high - low),
    ticks: (most) => multiples(roundStep((high - low) / most), low, high),
    label: exact,
  };
}

export function logScale(low, high) {
  const powers = evenScale(Math.log10(low), Math.log10(high));
  return {
    low,
    high,
    isLog: true,
    place: (value) => powers.place(Math.log10(value)),
    at: (place) => 10 ** powers.at(place),
    ticks: (most) => {
      const step = Math.ceil((powers.high - powers.low) / most);
      return multiples(step, powers.low, powers.high).map((power) => tidy(10 ** power));
    },
    label: exact,
  };
}

export function multiples(step, low, high) {
  const first = Math.ceil(low / step);
  const length = Math.floor(high / step) - first + 1;
  return Array.from({ length }, (_, index) => tidy((first + index) * step));
}

/** The smallest of 1, 2, 5, 10, 20, … that is at least `least`. */
export function roundStep(least) {
  const unit = 10 ** magnitude(least);
  return [1, 2, 5, 10].map((factor) => factor * unit).find((step) => step >= least);
}
