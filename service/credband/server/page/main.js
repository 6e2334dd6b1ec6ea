// The page's state, and the order in which things happen.

import { faultOf, readAddress, writeAddress } from "./address.js";
import { showAnswer } from "./answer.js";
import { REACH, barsOf, showBars } from "./bars.js";
import { showCalibration } from "./calibration.js";
import { toColumn } from "./columns.js";
import { SHAPE, showDistribution } from "./distribution.js";
import { byId, html, shorten } from "./dom.js";
import { offerFinder, startFinder } from "./finder.js";
import { Form } from "./form.js";
import { balanced, mixtureOf, sumOf, toMixtures } from "./mixture.js";
import { count, toPoint } from "./numbers.js";
import { showContrast, showReasons } from "./reasons.js";
import * as service from "./service.js";
import { showSlice, valuesAlong } from "./slice.js";
import { copySnippet, showSnippets } from "./snippets.js";
import { toTarget } from "./target.js";

const PACE_MS = 80; // the least time between two questions, while a slider is dragged
const REST_MS = 200; // an explanation is costly, so it waits until the values rest
const WATCH_MS = 2000; // between two looks at the models on offer
const NEWS_MS = 20_000;
const main = document.querySelector("main");

let wanted = null; // the `model`, `row` and column to `vary` that the address or the user chose
let link = null; // what the address held. It is not overwritten until the user changes something
let offer = null; // the latest reply of GET /models
let change = { text: "", until: 0 }; // what last happened to the model on show
let model = null; // the reply of GET /models/{name}, with its `columns`, `mixtures`, `form` and a richer `target`
let shown = null; // the answer on show
let kept = null; // the row to compare with
let job = null; // the controller of the latest work
let timer = null;

/** Run `work` in place of any earlier work, whose replies are then dropped. */
async function start(work) {
  job?.abort();
  const { signal } = (job = new AbortController());
  main.ariaBusy = true;
  main.classList.remove("explaining");
  try {
    await work(signal);
    byId("trouble").hidden = true;
  } catch (error) {
    if (signal.aborted) return;
    if (error.status === 401) askForKey();
    else showTrouble(error);
  }
  main.ariaBusy = timer !== null;
}

async function connect(signal) {
  const signingIn = !byId("sign-in").hidden;
  await refreshModel(signal);
  if (signingIn) byId("model").focus();
  await ask(signal);
}

function followAddress() {
  wanted = link = readAddress();
  change.until = 0;
  byId("level").value = wanted.level;
  byId("level").value ||= "0.95";
  model = null;
  start(connect);
}

async function watch() {
  if (!offer || document.hidden || !byId("sign-in").hidden) return;
  const now = await service.listModels(new AbortController().signal).catch(() => offer);
  if (JSON.stringify(now) !== JSON.stringify(offer)) start(connect);
  else showNews();
}

const isOnOffer = (name) => offer.models.some((each) => each.name === name);

function report(text) {
  change = { text, until: Date.now() + NEWS_MS };
  showNews();
}

function showNews() {
  const name = wanted.model;
  let text = Date.now() < change.until ? change.text : "";
  if (model?.name === name && link) text = `${text} ${faultOf(link, model.columns)}`.trim();
  if (name !== null && !isOnOffer(name)) {
    text = model
      ? `“${name}” is no longer on offer. Your values stay here until it is back.`
      : `“${shorten(name, 50)}” is not on offer. Your values will show if it comes back, or you can pick another model.`;
  } else if (offer.broken.some((each) => each.name === name)) {
    text = `The newest file of “${name}” cannot be loaded, so this is its earlier version.`;
  }
  if (byId("news").textContent !== text) byId("news").textContent = text;
}

function askSoon() {
  link = null;
  showNews();
  if (model?.name === wanted.model) wanted.row = { ...wanted.row, ...model.form.values };
  main.ariaBusy = true;
  timer ??= setTimeout(() => {
    timer = null;
    start(model?.name === wanted.model ? ask : connect);
  }, PACE_MS);
}

/** Catch up with the models on offer, and say whether the one on show had to change. */
async function refreshModel(signal) {
  const wasGone = model && !isOnOffer(model.name);
  offer = await service.listModels(signal);
  const onOffer = offer.models.map(({ name }) => name);
  const name = wanted.model ?? onOffer.find((each) => each === offer.default) ?? onOffer[0];
  byId("sign-in").hidden = true;
  byId("picker").hidden = byId("workspace").hidden = name === undefined;
  if (name === undefined) throw new service.Refusal("The service has no models just now.", 404);
  wanted = { ...wanted, model: name };
  if (!isOnOffer(name) && model?.name !== name) model = null;
  showNews();
  byId("model").replaceChildren(...[...new Set([...onOffer, name])].map((value) => option(value, value)));
  byId("model").value = name;
  byId("workspace").hidden = model === null;
  if (!isOnOffer(name)) return true;

  const details = await service.describe(name, signal);
  byId("workspace").hidden = false;
  const same = name === model?.name;
  if (same && wasGone) report(`“${name}” is back.`);
  const isNew = !same || details.version !== model.version;
  if (same && isNew) report(`“${name}” has been updated. This is the new version, with your values.`);
  if (isNew) showModel(details, same);
  offerFinder(model, offer.models);
  return isNew;
}

function showModel(details, isUpdate) {
  const { name, version, target, features, rows } = details;
  const mixtures = toMixtures(details);
  const example = mixtures.reduce((row, mixture) => balanced(mixture, row), details.example);
  const columns = features.map((feature) => toColumn(feature, example[feature.name]));
  const form = new Form(columns, mixtures, wanted.row);
  model = { ...details, target: toTarget(details), columns, mixtures, form };
  showNews();
  shown = null;
  if (!(isUpdate && columns.every(({ name }) => kept && Object.hasOwn(kept, name)))) kept = null;
  byId("workspace").classList.add("unanswered");
  byId("workspace").classList.toggle("yes-no", Boolean(model.target.words));
  document.title = `${name} · credband`;
  document.querySelector(".target").textContent = target;
  byId("about").textContent =
    `From ${count(columns.length, "column")}, learned on ${count(rows, "row")}. Version\xa0${version}.`;
  byId("along").replaceChildren(...columns.map((column, index) => option(index, column.name)));
  byId("along").value = Math.max(
    0,
    columns.findIndex((column) => column.name === wanted.vary),
  );
  draw();
}

async function ask(signal) {
  if (!model) return;
  const { name, version, target, columns, mixtures, form } = model;
  const { row } = form;
  const [level, column] = [Number(byId("level").value), columns[byId("along").value]];
  wanted = { model: name, row: { ...wanted.row, ...form.values }, vary: column.name };
  if (!link) writeAddress({ ...wanted, row: form.values, level });
  if (!row || !isOnOffer(name)) return byId("workspace").classList.add("outdated");
  showSnippets({ address: service.address, model: name, row, level, needsKey: service.hasKey() });

  const current = row[column.name];
  // The curve must pass through the user's own row, so one that is off its total stays off it.
  const mixture = mixtureOf(mixtures.filter((each) => sumOf(each, row) === each.total), column.name);
  const rows = valuesAlong(column, current).map((value) => balanced(mixture, { ...row, [column.name]: value }, column.name));
  const question = { model: name, levels: [level] };
  const predictRow = (more) => service.predict({ ...question, rows: [row], ...more }, signal);
  let replies, bars;
  try {
    replies = await Promise.all([
      predictRow(target.isDiscrete ? REACH : SHAPE),
      service.predict({ ...question, rows }, signal),
      kept && service.ask(name, "contrast", { a: [kept], b: [row], levels: [level] }, signal),
    ]);
    if (target.isDiscrete) {
      const [first] = replies;
      const again = async (more) => (await predictRow({ ...more, version: first.version })).predictions[0];
      bars = await barsOf(first.predictions[0], again);
    }
  } catch (error) {
    // The model may have gone, or been replaced by one with other columns.
    if ([404, 409, 422].includes(error.status) && (await refreshModel(signal))) return ask(signal);
    throw error;
  }
  const replaced = replies.some((reply) => reply && reply.version !== version);
  if (replaced && (await refreshModel(signal))) return ask(signal);

  const [[answer], predictions] = replies.map((reply) => reply?.predictions);
  const roundingAt = target.rounding([answer, ...predictions].map(toPoint));
  const slice = { target, column, current, mean: answer.mean, predictions, roundingAt, isPart: Boolean(mixture) };
  shown = { answer, bars, slice, spell: roundingAt(toPoint(answer)) };
  byId("workspace").classList.remove("outdated", "unanswered");
  form.flag(answer.warnings);
  showAnswer(answer, target, shown.spell);
  showContrast({ contrast: replies[2]?.contrasts[0], kept, row, columns, target });
  draw();
  await explain(row, signal);
}

async function explain(row, signal) {
  main.classList.add("explaining"); // the rest is current, and must not fade meanwhile
  byId("trouble").hidden = true;
  await new Promise((resume) => setTimeout(resume, REST_MS));
  signal.throwIfAborted();
  const question = { rows: [row], version: model.version };
  shown.reasons = await service.ask(model.name, "explain", question, signal).then(
    ({ explanations }) => ({ explanation: explanations[0] }),
    (error) => {
      signal.throwIfAborted();
      return { fault: error.message };
    },
  );
  draw();
}

function draw() {
  if (!model || byId("workspace").hidden) return;
  showCalibration(model, Number(byId("level").value));
  if (!shown) return;
  if (shown.bars) showBars(shown.bars, shown.answer, model.target);
  else showDistribution(shown.answer);
  showSlice(shown.slice);
  byId("why").classList.toggle("pending", !shown.reasons);
  if (shown.reasons) showReasons(shown.reasons, shown.answer, model.target, shown.spell);
}

function fill(row) {
  model.form = new Form(model.columns, model.mixtures, row);
  askSoon();
}

function askForKey() {
  byId("key-refused").textContent = service.hasKey() ? "That key was not accepted." : "";
  byId("workspace").hidden = byId("picker").hidden = byId("trouble").hidden = true;
  byId("sign-in").hidden = false;
  byId("key").focus();
}

function showTrouble(error) {
  if (!(error instanceof service.Refusal)) reportError(error);
  byId("workspace").classList.add("outdated");
  byId("trouble").hidden = false;
  byId("trouble-text").textContent = error.message;
}

const option = (value, name) => html("option", { value }, shorten(name, 50));
const on = (id, type, listener) => byId(id).addEventListener(type, listener);

for (const id of ["fields", "level", "along"]) on(id, "input", askSoon);
on("filter", "input", ({ target }) => model.form.filter(target.value));
on("retry", "click", () => start(connect));
on("keep", "click", () => {
  if (!model.form.row) return model.form.showFault();
  kept = model.form.row;
  askSoon();
});
on("forget", "click", () => {
  kept = null;
  byId("keep").focus();
  askSoon();
});
on("reset", "click", () => fill({}));
startFinder((row) => {
  fill(row);
  byId("answer").focus();
});
addEventListener("popstate", followAddress);
document.querySelector(".skip").addEventListener("click", (event) => {
  event.preventDefault(); // the fragment is taken
  byId("answer").focus();
});
on("model", "change", ({ target }) => {
  wanted = { model: target.value, row: {} };
  link = null;
  writeAddress(wanted, true);
  change.until = 0;
  start(connect);
});
on("sign-in", "submit", (event) => {
  event.preventDefault();
  service.useKey(byId("key").value.trim());
  event.target.reset();
  start(connect);
});
for (const button of document.querySelectorAll("[data-copies]")) {
  button.addEventListener("click", () => copySnippet(button));
}
new ResizeObserver(() => requestAnimationFrame(draw)).observe(document.querySelector("header"));

setInterval(watch, WATCH_MS);
followAddress();
