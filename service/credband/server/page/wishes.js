// One line of "Find settings": a target or a column, and what the user wants of it.
//
// A subject has a `name` and a `title`. A target's also has its `model`'s name and its `target`,
// and a column's has its `column`.

import { html, shorten } from "./dom.js";

const GOALS = { maximise: "as high as possible", minimise: "as low as possible" };
const BOUNDS = { ">=": "at least", "<=": "at most" };
const HELD = { hold: "as in my values" };
const NUMBERED = ["match", ...Object.keys(BOUNDS)];

function kindsFor({ target, column }) {
  if (column) return column.kind === "number" ? { ...GOALS, ...BOUNDS, ...HELD } : HELD;
  if (!target.words) return { ...GOALS, match: "close to", ...BOUNDS };
  const [no, yes] = target.words;
  return { maximise: `likeliest ${yes}`, minimise: `likeliest ${no}`, yes: `must be ${yes}`, no: `must be ${no}` };
}

export class Wish {
  #subjects = [];
  #subject = html("select", { "aria-label": "Target or column" });
  #kind = html("select", { "aria-label": "What you want of it" });
  #value = html("input", { type: "number", step: "any", required: "", "aria-label": "Wanted value" });
  remover = html("button", { type: "button" }, "Remove");
  element = html("li", { class: "wish" }, this.#subject, this.#kind, this.#value, this.remover);

  constructor(subjects, subject, kind) {
    this.offer(subjects, subject);
    this.#offerKinds(kind);
    this.#subject.addEventListener("change", () => this.#offerKinds(this.#kind.value));
    this.#kind.addEventListener("change", () => this.#showValue());
  }

  get subject() {
    return this.#subjects[this.#subject.selectedIndex];
  }

  /** A subject that has gone stays chosen, so that no wish turns into another unseen. */
  offer(subjects, chosen = this.subject) {
    const isChosen = ({ name, model }) => name === chosen.name && model === chosen.model;
    this.#subjects = subjects.some(isChosen) ? subjects : [...subjects, chosen];
    this.#subject.replaceChildren(...this.#subjects.map(({ title }) => html("option", {}, shorten(title, 50))));
    this.#subject.selectedIndex = this.#subjects.findIndex(isChosen);
  }

  focus() {
    this.#subject.focus();
  }

  read() {
    const kind = this.#kind.value;
    const [relation, value] = { yes: [">=", 1], no: ["<=", 0] }[kind] ?? [kind, this.#value.valueAsNumber];
    return { ...this.subject, kind: relation, value, isBound: relation in BOUNDS };
  }

  #offerKinds(wanted) {
    const kinds = kindsFor(this.subject);
    this.#kind.replaceChildren(...Object.entries(kinds).map(([value, words]) => html("option", { value }, words)));
    if (wanted in kinds) this.#kind.value = wanted;
    this.#showValue();
  }

  #showValue() {
    this.#value.hidden = this.#value.disabled = !NUMBERED.includes(this.#kind.value);
  }
}
