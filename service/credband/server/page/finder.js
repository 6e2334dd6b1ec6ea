// "Find settings": turns the user's wishes into a request to POST /optimise.

import { byId } from "./dom.js";
import { showFound } from "./found.js";
import * as service from "./service.js";
import { toTarget } from "./target.js";
import { Wish } from "./wishes.js";

const MOST_GOALS = 2;
const described = new Map(); // by name, the details of the other models on offer

let model = null;
let subjects = [];
let wishes = [];
let search = null; // the controller of the latest search
let survey = null; // and of the latest look at the other models

/** A refusal, without the sentences that name a flag of the command line. */
const plainly = (text) =>
  text
    .split(/(?<=\.) /)
    .filter((sentence) => !/(^| )--[a-z]/.test(sentence))
    .join(" ")
    .replaceAll("`", "");

/** `onPick` gets the row that the user chose. */
export function startFinder(onPick) {
  byId("wishes-form").addEventListener("submit", (event) => {
    event.preventDefault();
    find(onPick);
  });
  byId("wishes-form").addEventListener("input", forget);
  byId("add-wish").addEventListener("click", () => {
    const isNew = (subject) => !wishes.some((wish) => wish.subject.title === subject.title);
    addWish(subjects.find(isNew) ?? subjects[0], ">=").focus();
  });
}

/** Follow the model on show, and those of `entries` that can be searched with it. */
export async function offerFinder(shown, entries) {
  survey?.abort();
  const { signal } = (survey = new AbortController());
  if (shown !== model) {
    const isUpdate = shown.name === model?.name;
    model = shown;
    forget();
    offerSubjects([]);
    if (!isUpdate) {
      wishes = [];
      byId("wishes").replaceChildren();
      addWish(subjects[0], "maximise");
    }
  }
  const others = entries.filter(({ target }) => target !== model.target.name);
  const found = await Promise.all(others.map((entry) => describe(entry, signal)));
  if (!signal.aborted) offerSubjects(found.filter((details) => details && sharesFeatures(details)));
}

async function describe({ name, version }, signal) {
  if (described.get(name)?.version !== version) {
    described.set(name, await service.describe(name, signal).catch(() => null));
  }
  return described.get(name);
}

/** One model may have set a few columns aside, but neither may need what the other predicts. */
function sharesFeatures({ features, target }) {
  const [ours, theirs] = [model.features, features].map((each) => each.map(({ name }) => name));
  const holds = (all, some) => some.every((name) => all.includes(name));
  const isChained = ours.includes(target) || theirs.includes(model.target.name);
  return (holds(ours, theirs) || holds(theirs, ours)) && !isChained;
}

function offerSubjects(others) {
  const ofTarget = (target, name) => {
    const title = [model.name, target.name].includes(name) ? target.name : `${target.name} (model ${name})`;
    return { name: target.name, title, model: name, target };
  };
  subjects = [
    ofTarget(model.target, model.name),
    ...others.map((each) => ofTarget(toTarget(each), each.name)),
    ...model.columns.filter((column) => !isAlwaysHeld(column)).map((column) => ({ name: column.name, title: column.name, column })),
  ];
  for (const wish of wishes) wish.offer(subjects);
}

/** A search would win by changing a row's size, and may not pick a label that is kept secret. */
const isAlwaysHeld = ({ role, labels }) => Boolean(role) || labels?.length === 0;

function addWish(subject, kind) {
  const wish = new Wish(subjects, subject, kind);
  wish.remover.addEventListener("click", () => {
    wishes = wishes.filter((other) => other !== wish);
    wish.element.remove();
    byId("add-wish").focus();
    forget();
  });
  wishes.push(wish);
  byId("wishes").append(wish.element);
  forget();
  return wish;
}

/** Rows that answer an earlier question must not pass for this one's. */
function forget() {
  search?.abort();
  byId("found").replaceChildren();
  byId("find-status").textContent = byId("find-fault").textContent = byId("find-notes").textContent = "";
}

async function find(onPick) {
  forget();
  const { signal } = (search = new AbortController());
  const asked = wishes.map((wish) => wish.read());
  const targets = new Map([subjects[0], ...asked].filter((each) => each.target).map((each) => [each.model, each.target]));
  try {
    const question = { models: [...targets.keys()], ...toProblem(asked) };
    byId("find-status").textContent = "Searching…";
    const reply = await service.optimise(question, signal);
    showFound(reply, { question, targets: [...targets.values()], columns: model.columns, onPick });
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof service.Refusal)) reportError(error);
    byId("find-status").textContent = "";
    byId("find-fault").textContent = plainly(error.message);
  }
}

/** The service would refuse the same wishes, but in the words of its command line. */
function toProblem(asked) {
  const refuse = (message) => {
    throw new service.Refusal(message, 422);
  };
  const named = (kind) => asked.filter((wish) => wish.kind === kind).map(({ name }) => name);
  const quoted = (name) => (name.includes("`") ? name : `\`${name}\``);
  const bounds = (side) =>
    asked.filter((wish) => wish.isBound && wish[side]).map(({ name, kind, value }) => `${quoted(name)} ${kind} ${value}`);
  const goals = ["maximise", "minimise", "match"].flatMap(named);
  if (goals.length > MOST_GOALS) refuse("At most two goals can be traded off. Make the others “at least” or “at most”.");
  if (new Set(goals).size < goals.length) refuse("Two goals are about the same thing. Remove one.");
  if (!goals.length && !bounds("target").length) refuse("Say what should be high, low or close to a value, or set a limit on a target.");

  const { values } = model.form;
  const held = [...named("hold"), ...model.columns.filter(isAlwaysHeld).map(({ name }) => name)];
  for (const name of held) {
    if ((values[name] ?? null) === null) refuse(`“${name}” stays as in your values, so give it one there.`);
  }
  return {
    maximise: named("maximise"),
    minimise: named("minimise"),
    match: Object.fromEntries(asked.filter(({ kind }) => kind === "match").map(({ name, value }) => [name, value])),
    require: bounds("target"),
    where: bounds("column"),
    fix: Object.fromEntries(held.map((name) => [name, values[name]])),
    confidence: Number(byId("confidence").value),
  };
}
