// Numbers as people read them.

export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

/** The power of ten of a number's first digit. */
export const magnitude = (value) => Math.floor(Math.log10(Math.abs(value)));

/** Without the dust that binary fractions leave: 0.3, not 0.30000000000000004. */
export const tidy = (value) => Number(value.toPrecision(15));

/** With the digits that matter when the value is only known to within `spread`. */
export function figure(value, spread = value) {
  if (value === 0) return "0";
  const digits = clamp(magnitude(value) - magnitude(spread || value / 100) + 2, 2, 15);
  return spell(value, { minimumSignificantDigits: digits, maximumSignificantDigits: digits });
}

/** A function that rounds to one step, a tenth of `spread` or less, so that figures compare. */
export function rounder(spread) {
  const power = magnitude(spread || 1) - 1;
  return (value) => {
    const rounded = tidy(Math.round(value / 10 ** power) * 10 ** power);
    if (rounded === 0) return "0";
    const digits = clamp(magnitude(rounded) - power + 1, 1, 15);
    return spell(rounded, { minimumSignificantDigits: digits, maximumSignificantDigits: digits });
  };
}

/**
 * For predictions that are shown together, a function from each to its rounder. They share the
 * finest step, unless their scales lie so far apart that it would print digits of noise.
 */
export function rounding(points) {
  const spreads = points.map(spreadOf).filter(Boolean);
  const finest = Math.min(...spreads);
  const isShared = spreads.length > 0 && Math.max(...spreads) <= 100 * finest;
  const isPositive = points.every(({ lower }) => lower >= 0);
  return (point) => {
    const round = rounder(isShared ? finest : spreadOf(point));
    // Where nothing is negative, a small amount and none are different answers.
    return (value) => (isPositive && round(value) === "0" ? figure(value) : round(value));
  };
}

/** The finer of a prediction's two scales: a spike's range is far narrower than its deviation. */
export const spreadOf = ({ std, lower, upper }) => Math.min(std, upper - lower || std);

/** A prediction of a reply, with its first interval's ends beside its moments. */
export const toPoint = ({ intervals, ...moments }) => ({ ...moments, ...intervals[0] });

export const exact = (value) => spell(value, { maximumSignificantDigits: 15 });

export const percent = (share) => `${Math.round(100 * share)}%`;

export const count = (n, noun) => `${exact(n)} ${noun}${n === 1 ? "" : "s"}`;

function spell(value, digits) {
  const extreme = value !== 0 && (magnitude(value) < -5 || magnitude(value) > 11);
  const notation = extreme ? "scientific" : "standard";
  return value
    .toLocaleString("en", { ...digits, notation })
    .replace("E", "e")
    .replace(/^-/, "−");
}
