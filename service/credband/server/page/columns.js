// A model's features, in the two shapes that the form and the slice know.
//
// A column of labels has `labels`. Any other lies on a `scale`, where `toNumber` puts its values,
// and has `stops`: the round values, in order, at which its slider can rest. A long span of dates
// also has `inStepWith`, for the values of its slice. A number with a few values rests at
// those alone, and has the values `between` them for its slice.

import { clamp, exact, magnitude, tidy } from "./numbers.js";
import { evenScale, logScale, multiples, spansDecades } from "./scales.js";

const STEPS = 99; // so that a slice along the stops has at most 100 rows
const STEPS_BETWEEN = 80; // which leaves room for a number's few values
const [MINUTE, HOUR, DAY, WEEK, MONTH] = [60, 3600, 86400, 7 * 86400, 30.44 * 86400];
const KINDS = { number: numbers, date: dates, time: times, label: labels, boolean: truths };

/** `typical` is the column's value in the model's example row. */
export function toColumn(feature, typical) {
  const { name, kind, role } = feature;
  return { name, kind, role, ...KINDS[kind](feature, typical) };
}

function labels(feature, typical) {
  const listed = [...feature.labels, ...(feature.rare_examples ?? [])];
  const show = (label) => String(label ?? "(no value)");
  return { labels: listed, isOpen: feature.rare_labels > 0, start: typical, show };
}

function truths(feature, typical) {
  const words = new Map([
    ["true", "Yes"],
    ["false", "No"],
  ]);
  return { ...labels(feature, typical), show: (label) => words.get(label) ?? label };
}

function numbers({ min, max, values, role }, typical) {
  const skewed = spansDecades(min, max) && typical - min < (max - min) / 20;
  const scale = (skewed ? logScale : evenScale)(min, max);
  const finest = [min, typical, max].every(Number.isInteger) ? 1 : 0;
  const roundTo = (least) => (value) => {
    const step = Math.max(least, 10 ** (magnitude(skewed ? value : scale.high - min) - 2));
    const [first, last] = [Math.ceil(tidy(min / step)), Math.floor(tidy(max / step))];
    return clamp(tidy(clamp(Math.round(value / step), first, last) * step), min, max);
  };
  const round = roundTo(finest);
  const filled = () => stopsOn(scale, roundTo(role === "trials" ? 1 : 0), STEPS_BETWEEN);
  return {
    scale,
    stops: values ?? stopsOn(scale, round),
    between: values && [...new Set([...values, ...filled()])].sort((a, b) => a - b),
    start: values || typical === Number(typical.toPrecision(6)) ? typical : round(typical),
    input: { type: "number", step: "any" },
    fromText: Number,
    toNumber: (value) => value,
    show: exact,
  };
}

function dates({ min, max }, typical) {
  const timed = min.includes("T") || max.includes("T");
  const toNumber = (text) => Date.parse(text.includes("T") ? `${text}Z` : text) / 1000;
  const [low, high] = [toNumber(min), toNumber(max)];
  const step = !timed ? DAY : high - low > STEPS * MINUTE ? MINUTE : 1;
  const length = { [DAY]: 10, [MINUTE]: 16, 1: 19 }[step];
  const [first, last] = [Math.ceil(low / step), Math.floor(high / step)];
  const round = (seconds) =>
    iso(clamp(Math.round(seconds / step), first, last) * step).slice(0, length);
  const show = (text) => text.replace("T", " ");
  const unit = timed && high - low < 4 * DAY ? step : DAY; // ticks fall on multiples of it
  const scale = {
    ...evenScale(low, high),
    ticks: (most) => multiples(unit * Math.ceil((high - low) / unit / most || 1), low, high),
    label: (seconds) => (unit === DAY ? iso(seconds).slice(0, 10) : show(round(seconds)).slice(5)),
    ...(high - low > 4 * MONTH && monthTicks(low, high)),
  };
  // Dates too far apart to follow a weekly or daily rhythm would show a false one. So a slice over
  // many dates keeps in step with the rhythm.
  const rhythm = high - low > STEPS * DAY ? WEEK : timed && high - low > 2 * WEEK ? DAY : null;
  const inStepWith = (text) => {
    const [from, gap] = [toNumber(text), rhythm * Math.ceil((high - low) / STEPS / rhythm)];
    return multiples(gap, low - from, high - from).map((offset) => round(from + offset));
  };
  return {
    scale,
    stops: stopsOn(scale, round),
    ...(rhythm && { inStepWith, keeps: rhythm === WEEK ? "day of the week" : "time of day" }),
    start: round(toNumber(typical)),
    input: timed ? { type: "datetime-local", step } : { type: "date" },
    fromText: String,
    toNumber,
    show,
  };
}

/** Ticks on the first day of a month, quarter or year. */
function monthTicks(low, high) {
  const ticks = (most) => {
    const least = (high - low) / MONTH / most;
    const step = [1, 2, 3, 6].find((months) => months >= least) ?? 12 * Math.ceil(least / 12);
    return multiples(step, low / MONTH - 1, high / MONTH + 1)
      .map((month) => Date.UTC(1970, month) / 1000)
      .filter((seconds) => low <= seconds && seconds <= high);
  };
  const style = { month: "short", year: "numeric", timeZone: "UTC" };
  return { ticks, label: (seconds) => new Date(1000 * seconds).toLocaleDateString("en", style) };
}

/** A clock has no ends, so no time is out of range. */
function times(_, typical) {
  const clock = (seconds) => iso(seconds).slice(11, 16);
  const last = DAY - 15 * MINUTE;
  const ticks = (most) => multiples((most < 8 ? 6 : 3) * HOUR, 0, last);
  return {
    scale: { ...evenScale(0, last), ticks, label: clock },
    stops: multiples(15 * MINUTE, 0, last).map(clock),
    start: typical.slice(0, 5),
    input: { type: "time" },
    fromText: String,
    toNumber: (text) => Date.parse(`1970-01-01T${text}Z`) / 1000,
    show: String,
  };
}

function stopsOn(scale, round, steps = STEPS) {
  const values = Array.from({ length: steps + 1 }, (_, step) => round(scale.at(step / steps)));
  return [...new Set(values)];
}

const iso = (seconds) => new Date(1000 * seconds).toISOString();
