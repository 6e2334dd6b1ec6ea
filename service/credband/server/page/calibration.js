// How often the ranges held, or the chances came true, on rows that were kept out of training.

import { drawBar, rowPlot } from "./chart.js";
import { byId, html } from "./dom.js";
import { count, figure, percent } from "./numbers.js";
import { evenScale } from "./scales.js";
import { chance } from "./target.js";

const UNCHECKED =
  "Nobody knows yet. No rows were kept aside to test this model, so its ranges are unchecked.";
const NO_SKILL = 0.97; // of a baseline's error
const VERDICTS = {
  narrow: "That is fewer than luck explains, so take this range as too narrow.",
  wide: "That is more than luck explains, so this range errs on the safe side.",
  honest: "That is as close to the promise as a test of this size can show.",
};

export function showCalibration({ scores, diagnostics, calibration, target }, level) {
  const cautions = diagnostics.warnings ?? [];
  byId("training-notes").hidden = !cautions.length;
  byId("cautions").replaceChildren(...cautions.map(({ message }) => html("li", {}, message)));
  const checks = Object.entries(scores?.coverage ?? {}).map(([key, held]) =>
    toCheck(Number(key), held, scores.coverage_band?.[key]),
  );
  const groups = (scores?.reliability ?? []).map((g) => toCheck(g.predicted, g.observed, g.band));
  byId("skill").replaceChildren(...(scores ? skill(scores, target) : []));
  const shares = target.hasMass && !groups.length && "A value at the end of a range counts only in part.";
  const since = calibration && "It was calibrated on later rows since this test.";
  byId("caveat").textContent = [scores?.caveat, scores && shares, scores && since].filter(Boolean).join(" ");
  byId("checked").hidden = !checks.length;
  byId("ranges-key").hidden = groups.length > 0;
  byId("chances-key").hidden = !groups.length;
  byId("too-few").hidden = !checks.some(({ verdict }) => verdict === "narrow");
  if (groups.length) {
    byId("verdict").textContent = chancesInWords(scores, groups, target);
    const rows = groups.map((group) => ({ ...group, verdict: group.verdict === "honest" ? "" : "narrow" }));
    draw(rows, (p) => `said ${chance(p)}`, (rate) => `was ${percent(rate)}`);
  } else {
    byId("verdict").textContent = checks.length ? inWords(scores, checks, level) : UNCHECKED;
    if (checks.length) draw(checks, (p) => `${percent(p)} range`, (held) => `held ${percent(held)}`);
  }
}

function chancesInWords({ rows }, groups, { noun }) {
  const honest = groups.filter(({ verdict }) => verdict === "honest").length;
  return [
    `In a test on ${count(rows, "row")} kept out of training, grouped by their ${noun},`,
    `${honest} of ${count(groups.length, "group")} came out as near to that as luck allows.`,
  ].join(" ");
}

function toCheck(level, held, luck) {
  const verdict = luck && (held < luck[0] ? "narrow" : held > luck[1] ? "wide" : "honest");
  return { level, held, luck, verdict };
}

function skill({ rmse, ridge_rmse: line, average_rmse: guess, baseline }, { hasMass }) {
  const simple = baseline ? `a simple formula (${baseline})` : "a straight line";
  // Even the true chances of rare events hardly lower the RMSE, so there any gain counts.
  const verdict =
    rmse >= (hasMass ? 1 : NO_SKILL) * guess
      ? "It predicts no better than always guessing the average."
      : rmse > NO_SKILL * line
        ? `It predicts about as well as ${simple}, or worse.`
        : `It predicts better than ${simple}.`;
  const miss = (size) => figure(size, size / 10);
  const guessing = guess === undefined ? "" : ` Guessing the average missed by ${miss(guess)}.`;
  const misses = ` It typically missed by ${miss(rmse)}, and ${baseline ? "the formula" : simple} by ${miss(line)}.`;
  return [html("b", {}, verdict), misses, guessing];
}

function inWords({ rows }, checks, wanted) {
  const { level, held, verdict } = checks.find(({ level }) => level === wanted) ?? checks.at(-1);
  return [
    `In a test on ${count(rows, "row")} kept out of training,`,
    `the ${percent(level)} range held ${percent(held)} of the measurements.`,
    VERDICTS[verdict] ?? "",
  ].join(" ");
}

function draw(checks, promised, found) {
  const least = Math.min(...checks.flatMap(({ level, held, luck }) => [held, luck?.[0] ?? level]));
  const chart = rowPlot(byId("calibration"), {
    description: checks.map((c) => `${promised(c.level)} ${found(c.held)}`).join(", "),
    names: checks.map(({ level }) => promised(level)),
    across: { ...evenScale(Math.floor(10 * least) / 10, 1), label: percent },
    right: 76,
  });
  checks.forEach(({ held, luck, verdict }, index) => {
    const [x, y] = [chart.x(held), chart.y(index)];
    if (luck) drawBar(chart, index, luck, "luck");
    chart.add("circle", { class: `held ${verdict ?? ""}`, cx: x, cy: y, r: 5 });
    chart.add("text", { class: "end", x: chart.width, y: y + 4 }, found(held));
  });
}
