// One row's prediction in words: the expected value, its range, warnings, and noise against doubt.

import { byId, html } from "./dom.js";
import { count, exact, figure, percent } from "./numbers.js";

const MOST_WARNINGS = 5;

const bold = (text) => html("b", {}, text);

/** `spell` rounds this answer's figures. */
export function showAnswer({ mean, std, noise_std, model_std, intervals, warnings }, target, spell) {
  const [interval] = intervals;
  const expected = spell(mean);
  const { low, high, sentence } = (target.words ? ofChance : ofMeasurement)(interval, spell, target, mean);
  byId("mean").textContent = expected;
  byId("interval").replaceChildren(`is the ${target.noun}. `, html("br", {}), ...sentence);
  const flagged = warnings.length ? ` · ${count(warnings.length, "warning")}` : "";
  byId("glance").replaceChildren(bold(expected), `${percent(interval.level)}: ${low} to ${high}${flagged}`);
  showWarnings(warnings);

  // Variances add up, and standard deviations do not.
  const noisePercent = std > 0 ? Math.round(100 * (noise_std / std) ** 2) : 100;
  showCause("noise", noisePercent, figure(noise_std));
  showCause("doubt", 100 - noisePercent, target.size(model_std));
}

function ofMeasurement({ level, lower, upper }, spell, { isDiscrete }, mean) {
  const [low, high] = [lower, upper].map(isDiscrete ? exact : spell);
  const [from, to] = isDiscrete ? ["be from ", " to "] : ["fall between ", " and "];
  const hasMass = isDiscrete || lower === 0; // an end can then hold a whole tail
  const sentence = [
    `A new measurement is ${hasMass ? "at least " : ""}${percent(level)} likely to `,
    ...(lower === upper ? ["be ", bold(low)] : [from, bold(low), to, bold(high)]),
    ".",
    mean < lower || mean > upper ? " A small chance of far values pulls the average outside that." : "",
  ];
  return { low, high, sentence };
}

/** The range of a new yes or no says little, so this is that of its chance. */
function ofChance({ level, mean_lower, mean_upper }, spell) {
  const [low, high] = [mean_lower, mean_upper].map(spell);
  const span = low === high ? ["be ", bold(low)] : ["lie between ", bold(low), " and ", bold(high)];
  return { low, high, sentence: [`The true chance is ${percent(level)} likely to `, ...span, "."] };
}

function showWarnings(warnings) {
  const items = warnings
    .slice(0, MOST_WARNINGS)
    .map(({ column, message }) =>
      column === null
        ? html("li", {}, message)
        : html("li", {}, html("bdi", {}, column), `: ${message}`),
    );
  const more = warnings.length - items.length;
  if (more) items.push(html("li", {}, `And ${more} more, marked in the form.`));
  byId("warnings").replaceChildren(...items);
}

function showCause(cause, share, size) {
  byId(`${cause}-bar`).style.flexGrow = share;
  byId(`${cause}-share`).textContent = `${share}%`;
  byId(`${cause}-size`).textContent = size;
}
