// One row's prediction in words: the expected value, its range, warnings, and noise against doubt.

import { byId, html } from "./dom.js";
import { count, figure, percent, spreadOf } from "./numbers.js";

const MOST_WARNINGS = 5;

export function showAnswer({ mean, std, noise_std, model_std, intervals, warnings }) {
  const [{ level, lower, upper }] = intervals;
  const expected = figure(mean, std);
  const [low, high] = [lower, upper].map((end) => figure(end, spreadOf({ std, lower, upper })));
  const bold = (text) => html("b", {}, text);
  const span =
    lower === upper ? ["be ", bold(low)] : ["fall between ", bold(low), " and ", bold(high)];
  const chance = `${lower === 0 ? "at least " : ""}${percent(level)}`; // zero can hold a whole tail
  byId("mean").textContent = expected;
  byId("interval").replaceChildren(
    "is the expected value. ",
    html("br", {}),
    `A new measurement is ${chance} likely to `,
    ...span,
    ".",
    mean < lower || mean > upper ? " A small chance of far values pulls the average outside that." : "",
  );
  const flagged = warnings.length ? ` · ${count(warnings.length, "warning")}` : "";
  byId("glance").replaceChildren(bold(expected), `${percent(level)}: ${low} to ${high}${flagged}`);
  showWarnings(warnings);

  // Variances add up, and standard deviations do not.
  const noisePercent = std > 0 ? Math.round(100 * (noise_std / std) ** 2) : 100;
  showCause("noise", noisePercent, noise_std);
  showCause("doubt", 100 - noisePercent, model_std);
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
  byId(`${cause}-size`).textContent = figure(size);
}
