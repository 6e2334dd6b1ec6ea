// Why the prediction is what it is, and how it differs from that of a row that the user kept.

import { drawBar, rowPlot, widthOf } from "./chart.js";
import { byId, html, shorten } from "./dom.js";
import { count, percent, spreadOf, toPoint } from "./numbers.js";
import { evenScale } from "./scales.js";

const MOST_BARS = 8;
const CLEAR = 0.7; // the least chance at which a direction is named

/** There is no `explanation` if the service refused it, and `fault` then says why. */
export function showReasons({ explanation, fault }, answer, target, spell) {
  byId("reasons").replaceChildren();
  if (!explanation) return (byId("reasons-note").textContent = fault);
  const parts = Object.entries(explanation.values).sort(
    ([, a], [, b]) => Math.abs(b.mean) - Math.abs(a.mean),
  );
  const [top, rest] = [parts.slice(0, MOST_BARS), parts.slice(MOST_BARS)];
  const signed = signedFor(target, Math.min(spreadOf(toPoint(answer)), Math.abs(top[0][1].mean)));
  const ends = top.flatMap(([, { mean, lower, upper }]) => [0, mean, lower, upper]);
  const chart = rowPlot(byId("reasons"), {
    description: top.map(([name, { mean }]) => `${shorten(name, 30)} ${signed(mean)}`).join(", "),
    names: top.map(([name]) => name),
    across: { ...evenScale(Math.min(...ends), Math.max(...ends)), label: target.tick },
    right: widthOf(top.map(([, { mean }]) => signed(mean))) + 16,
  });
  const { add, x, y } = chart;
  top.forEach(([, { mean, lower, upper }], index) => {
    drawBar(chart, index, [Math.min(mean, 0), Math.max(mean, 0)], mean < 0 ? "lowers" : "doubt");
    add("line", { class: "expected", x1: x(lower), x2: x(upper), y1: y(index), y2: y(index) });
    add("text", { class: "end part", x: chart.width, y: y(index) + 4 }, signed(mean));
  });
  add("line", { class: "axis", x1: x(0), x2: x(0), y1: chart.top, y2: chart.bottom });

  const [from, to] = [explanation.base, answer.mean].map(spell);
  const others = rest.reduce((sum, [, { mean }]) => sum + mean, 0);
  byId("reasons-note").textContent = [
    `The average prediction is ${from}, and your values take it to ${to}.`,
    ...(rest.length ? [`The ${count(rest.length, "other column")}: ${signed(others)}.`] : []),
    "Each line is a 95% range. This is what the model relies on, which need not be a cause.",
  ].join(" ");
}

/** `kept` and `row` are values by column name. With no `contrast`, no row is kept. */
export function showContrast({ contrast, kept, row, columns, target }) {
  byId("forget").hidden = !contrast;
  byId("keep").textContent = contrast ? "Keep this row instead" : "Keep this row";
  const changed = contrast ? columns.filter(({ name }) => kept[name] !== row[name]) : [];
  const spell = (column, value) => (value === null ? "no value" : shorten(column.show(value), 30));
  byId("changes").replaceChildren(
    ...changed.map((column) => {
      const [from, to] = [kept, row].map((values) => spell(column, values[column.name]));
      return html("li", {}, html("bdi", {}, column.name), `: ${from} → ${to}`);
    }),
  );
  byId("difference").replaceChildren(...sentence(contrast, changed.length, target));
}

function sentence(contrast, changes, target) {
  if (!contrast) return ["Keep this row, change some values, and see how sure the difference is."];
  if (!changes) return ["This is the row that you kept. Now change a value."];
  const { mean, std, probability, intervals } = contrast;
  const [{ level, lower, upper }] = intervals;
  if (lower === 0 && upper === 0) return ["The model sees no difference between the two rows."];
  const signed = signedFor(target, std);
  return [
    `Against the kept row, the ${target.noun} changes by `,
    html("b", {}, signed(mean)),
    ` (${percent(level)} range: ${signed(lower)} to ${signed(upper)}). `,
    ...direction(probability),
    target.words ? "" : " Single measurements also differ by their scatter.",
  ];
}

/** By the chance, since a long tail can pull the mean the other way. */
function direction(chanceOfHigher) {
  const [way, chance] = chanceOfHigher < 0.5 ? ["lower", 1 - chanceOfHigher] : ["higher", chanceOfHigher];
  if (chance < CLEAR) return ["Which is higher is ", html("b", {}, "too close to call"), "."];
  return [`The chance that it is truly ${way} is `, html("b", {}, chance > 0.99 ? "over 99%" : percent(chance)), "."];
}

function signedFor(target, spread) {
  const spell = target.changes(spread);
  return (value) => (value > 0 && spell(value) !== spell(0) ? "+" : "") + spell(value);
}
