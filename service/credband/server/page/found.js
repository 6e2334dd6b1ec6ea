// The rows that a search found, each with its predictions and its warnings in words.

import { byId, html, shorten } from "./dom.js";
import { count, exact } from "./numbers.js";
import { chance } from "./target.js";

const UNMET = "requirements_not_met";
const WARNINGS = {
  unusual_combination: "No training row is like this one, so the data cannot vouch for it.",
  likely_to_fail: "A run here is more likely to fail than to give a result.",
  out_of_range: "is outside its training range.",
  unseen_category: "has a label that training did not have.",
};

export function showFound({ rows, notes }, { question, targets, columns, onPick }) {
  const predictions = targets.map((target) => describerOf(target, rows));
  const answers = targets.flatMap(({ name }) => ["mean", "lower_95", "upper_95"].map((key) => `${name}_${key}`));
  const isSetting = (key) => ![...answers, "probability", "warnings"].includes(key);
  const items = rows.map((row, index) => {
    const settings = Object.entries(row).filter(([key]) => isSetting(key));
    const button = html("button", { type: "button", "aria-label": `Use these settings, option ${index + 1}` }, "Use these settings");
    button.addEventListener("click", () => onPick(Object.fromEntries(settings)));
    const lines = predictions.map((describe) => describe(row));
    if (question.require.length) lines.push(html("p", {}, "Chance of a result within your limits: ", html("b", {}, chance(row.probability))));
    return html(
      "li",
      {},
      html("div", {}, ...lines),
      html("ul", { class: "legend aside" }, ...settings.map((pair) => setting(...pair, columns))),
      html("ul", { class: "notice warning" }, ...warningsOf(row).map((words) => html("li", {}, words))),
      button,
    );
  });
  byId("found").replaceChildren(...items);
  byId("find-notes").textContent = notes.join(" ");

  const goals = question.maximise.length + question.minimise.length + Object.keys(question.match).length;
  const isUnmet = rows.some((row) => codesOf(row).includes(UNMET));
  const order = goals > 1 && !isUnmet ? "from one goal’s best to the other’s" : "best first";
  byId("find-status").textContent = `${count(rows.length, "option")}, ${order}.`;
  if (isUnmet) {
    byId("find-fault").textContent =
      "No settings meet your wishes surely enough, so these are the nearest. Loosen a wish, or accept a lower chance.";
  }
}

/** A function from a row to its line about `target`. All rows are rounded alike. */
function describerOf(target, rows) {
  const pointOf = (row) => {
    const [mean, lower, upper] = ["mean", "lower_95", "upper_95"].map((key) => row[`${target.name}_${key}`]);
    return { mean, lower, upper, std: (upper - lower) / 4 || Math.abs(mean) };
  };
  const roundingAt = target.rounding(rows.map(pointOf));
  return (row) => {
    const point = pointOf(row);
    const spell = roundingAt(point);
    const [low, high] = [point.lower, point.upper].map(target.isDiscrete ? exact : spell);
    const more = target.words ? target.noun : `(95% range: ${low} to ${high})`;
    return html("p", {}, html("bdi", {}, shorten(target.name, 40)), " ", html("b", {}, spell(point.mean)), ` ${more}`);
  };
}

/** Another model may need a column that this one lacks. */
function setting(name, value, columns) {
  const show = columns.find((column) => column.name === name)?.show ?? String;
  return html("li", {}, html("bdi", {}, shorten(name, 30)), " ", html("b", {}, shorten(show(value), 30)));
}

const codesOf = ({ warnings }) => (warnings ? warnings.split("; ") : []);

/** A code may have a column's name after it. */
function warningsOf(row) {
  return codesOf(row)
    .filter((code) => code !== UNMET)
    .map((text) => {
      const [code, ...rest] = text.split(": ");
      const column = rest.join(": ");
      return [column, WARNINGS[code] ?? code.replaceAll("_", " ")].filter(Boolean).join(" ");
    });
}
