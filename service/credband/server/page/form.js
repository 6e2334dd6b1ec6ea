// The form: one field for each column. It holds the row that the page asks about.

import { byId, html, shorten } from "./dom.js";
import { balanced, mixtureOf, sumOf } from "./mixture.js";
import { exact } from "./numbers.js";

const MANY_COLUMNS = 12;
// No row may lack its exposure or its trials.
const SIZES = {
  exposure: { fits: (size) => size >= 0, advice: "Enter a number, 0 or more." },
  trials: { fits: (size) => size >= 0 && size % 1 === 0, advice: "Enter a whole number, 0 or more." },
};

export class Form {
  #fields;
  #mixtures;
  #dragged = null; // the slider that moved last, and the values before it did

  /** `values` are by column name. A column that has none there starts at its typical one. */
  constructor(columns, mixtures, values = {}) {
    this.#mixtures = mixtures;
    this.#fields = columns.map((column, index) => {
      const given = Object.hasOwn(values, column.name) ? values[column.name] : column.start;
      return field(column, `field-${index}`, given);
    });
    byId("fields").replaceChildren(...this.#fields.map(({ element }) => element));
    Object.assign(byId("filter"), { hidden: columns.length <= MANY_COLUMNS, value: "" });
    for (const { column, element } of this.#fields) {
      element.addEventListener("input", ({ target }) => this.#follow(column, target.type === "range"));
    }
    this.#showTotals();
  }

  /** Each column's value by name, but for those that are half typed. */
  get values() {
    const cells = this.#fields.map(({ column, read }) => [column.name, read()]);
    return Object.fromEntries(cells.filter(([, value]) => value !== undefined));
  }

  /** The same, or null while any is half typed. */
  get row() {
    return Object.keys(this.values).length === this.#fields.length ? this.values : null;
  }

  filter(text) {
    for (const { column, element } of this.#fields) {
      element.hidden = !column.name.toLowerCase().includes(text.trim().toLowerCase());
    }
  }

  /** Go to the first value that is half typed. */
  showFault() {
    this.filter((byId("filter").value = ""));
    byId("fields").querySelector('[aria-invalid="true"]').focus();
  }

  flag(warnings) {
    const names = new Set(warnings.map(({ column }) => column));
    for (const { column, element } of this.#fields) {
      element.classList.toggle("flagged", names.has(column.name));
    }
  }

  /** A slider keeps its mixture's total. Typing does not, or no recipe could be typed in. */
  #follow({ name }, isSlider) {
    const mixture = isSlider && mixtureOf(this.#mixtures, name);
    if (mixture) {
      // From where the drag began, so that dragging back restores the proportions.
      if (this.#dragged?.name !== name) this.#dragged = { name, values: this.values };
      const row = balanced(mixture, { ...this.#dragged.values, [name]: this.values[name] }, name);
      for (const { column, write } of this.#fields) {
        const isOther = column.name !== name && mixtureOf([mixture], column.name);
        if (isOther && Number.isFinite(row[column.name])) write(row[column.name]);
      }
    } else {
      this.#dragged = null;
    }
    this.#showTotals();
  }

  #showTotals() {
    const lines = this.#mixtures.map((mixture) => {
      const [sum, total] = [sumOf(mixture, this.values), exact(mixture.total)];
      const parts = mixture.parts.map(({ name }) => shorten(name, 30)).join(" + ");
      return sum === null || sum === mixture.total
        ? html("p", { class: "aside" }, `${parts} = ${total}. The sliders keep that total.`)
        : html("p", { class: "fault" }, `${parts} = ${exact(sum)}, but ${total} in training. Move a slider to restore it.`);
    });
    byId("totals").replaceChildren(...lines);
  }
}

/** `read` gives null for "no value", and undefined for what is not a value yet. */
function field(column, id, value) {
  const name = html("label", { for: id }, column.name);
  const { parts, ...access } = (column.isOpen ? textBox : column.labels ? menu : slider)(column, id, value);
  return { column, ...access, element: html("div", { class: "field" }, name, ...parts) };
}

function menu(column, id, value) {
  const labels = [...new Set([...column.labels, String(value ?? column.start)])];
  const choices = [...labels, null];
  const words = [...labels.map((label) => shorten(column.show(label), 60)), "(no value)"];
  const select = html("select", { id }, ...words.map((word) => html("option", {}, word)));
  select.selectedIndex = choices.indexOf(value === null ? null : String(value));
  return { parts: [select], read: () => choices[select.selectedIndex] };
}

/** For more labels than the model lists. The commonest are suggested. */
function textBox(column, id, value) {
  const options = column.labels.map((label) => html("option", { value: label }));
  const box = html("input", { id, list: `${id}-list`, placeholder: "(no value)" });
  box.value = value ?? "";
  const list = html("datalist", { id: `${id}-list` }, ...options);
  return { parts: [box, list], read: () => box.value || null };
}

function slider(column, id, value) {
  const { name, stops, show, toNumber } = column;
  const box = html("input", { id, ...column.input, required: "" });
  const range = html("input", { type: "range", max: stops.length - 1, "aria-label": name });
  const blank = html("input", { type: "checkbox", "aria-label": `No value for ${name}` });
  const ends = html("span", { class: "aside" }, `${show(stops[0])} to ${show(stops.at(-1))}`);
  const fault = html("p", { class: "fault", role: "alert" });
  const size = SIZES[column.role];
  const isValue = () => box.value && (!size || size.fits(Number(box.value)));
  const read = () => (blank.checked ? null : isValue() ? column.fromText(box.value) : undefined);
  const advice = size?.advice ?? `Enter a ${column.kind}, or tick “no value”.`;

  function settle() {
    const now = read();
    box.disabled = range.disabled = now === null;
    box.setAttribute("aria-invalid", now === undefined);
    fault.textContent = now === undefined ? advice : "";
    if (!box.value) return;
    const typed = column.fromText(box.value);
    range.value = stops.filter((stop) => toNumber(stop) < toNumber(typed)).length;
    range.setAttribute("aria-valuetext", show(typed));
  }

  /** The browser's own step is 1, whatever the range. */
  function step(event) {
    const now = read() ?? column.start;
    const next = {
      ArrowUp: () => stops.find((stop) => stop > now),
      ArrowDown: () => stops.findLast((stop) => stop < now),
    }[event.key];
    if (!next) return;
    event.preventDefault();
    box.value = next() ?? now;
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }

  if (column.kind === "number") box.addEventListener("keydown", step);
  range.addEventListener("input", () => (box.value = stops[range.value]));
  for (const control of [box, range, blank]) control.addEventListener("input", settle);
  const write = (given) => {
    box.value = given ?? column.start;
    blank.checked = given === null && !size;
    settle();
  };
  write(value);
  const tick = size ? "" : html("label", { class: "blank aside" }, blank, "no value");
  return { parts: [box, range, html("div", { class: "under" }, ends, tick), fault], read, write };
}
