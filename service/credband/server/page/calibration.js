// How often the ranges held on rows that were kept out of training.

import { drawBar, rowPlot } from "./chart.js";
import { byId, html } from "./dom.js";
import { count, figure, percent } from "./numbers.js";
import { evenScale } from "./scales.js";

const UNCHECKED =
  "Nobody knows yet. No rows were kept aside to test this model, so its ranges are unchecked.";
const VERDICTS = {
  narrow: "That is fewer than luck explains, so take this range as too narrow.",
  wide: "That is more than luck explains, so this range errs on the safe side.",
  honest: "That is as close to the promise as a test of this size can show.",
};

export function showCalibration({ scores, diagnostics }, level) {
  const cautions = diagnostics.warnings ?? [];
  byId("training-notes").hidden = !cautions.length;
  byId("cautions").replaceChildren(...cautions.map(({ message }) => html("li", {}, message)));
  const checks = Object.entries(scores?.coverage ?? {}).map(([key, held]) =>
    toCheck(Number(key), held, scores.coverage_band?.[key]),
  );
  byId("checked").hidden = !checks.length;
  byId("too-few").hidden = !checks.some(({ verdict }) => verdict === "narrow");
  byId("verdict").textContent = checks.length ? inWords(scores, checks, level) : UNCHECKED;
  if (checks.length) draw(checks);
}

function toCheck(level, held, luck) {
  const verdict = luck && (held < luck[0] ? "narrow" : held > luck[1] ? "wide" : "honest");
  return { level, held, luck, verdict };
}

function inWords({ rows, rmse }, checks, wanted) {
  const { level, held, verdict } = checks.find(({ level }) => level === wanted) ?? checks.at(-1);
  return [
    `In a test on ${count(rows, "row")} kept out of training,`,
    `the ${percent(level)} range held ${percent(held)} of the measurements.`,
    VERDICTS[verdict] ?? "",
    `The expected value typically missed by ${figure(rmse)}.`,
  ].join(" ");
}

function draw(checks) {
  const least = Math.min(...checks.flatMap(({ level, held, luck }) => [held, luck?.[0] ?? level]));
  const chart = rowPlot(byId("calibration"), {
    description: checks.map((c) => `${percent(c.level)} held ${percent(c.held)}`).join(", "),
    names: checks.map(({ level }) => `${percent(level)} range`),
    across: { ...evenScale(Math.floor(10 * least) / 10, 1), label: percent },
    right: 76,
  });
  checks.forEach(({ held, luck, verdict }, index) => {
    const [x, y] = [chart.x(held), chart.y(index)];
    if (luck) drawBar(chart, index, luck, "luck");
    chart.add("circle", { class: `held ${verdict ?? ""}`, cx: x, cy: y, r: 5 });
    chart.add("text", { class: "end", x: chart.width, y: y + 4 }, `held ${percent(held)}`);
  });
}
