// The form: one field for each column. It holds the row that the page asks about.

import { byId, html, shorten } from "./dom.js";

const MANY_COLUMNS = 12;

export class Form {
  #fields;

  /** `edits` are an earlier form's, and are kept wherever they still fit. */
  constructor(columns, edits = []) {
    this.#fields = columns.map((column, index) => {
      const edit = edits.find(({ name, kind }) => name === column.name && kind === column.kind);
      return field(column, `field-${index}`, edit ? edit.value : column.start);
    });
    byId("fields").replaceChildren(...this.#fields.map(({ element }) => element));
    Object.assign(byId("filter"), { hidden: columns.length <= MANY_COLUMNS, value: "" });
  }

  /** Each column's value by name, or null while one is half typed. */
  get row() {
    const cells = this.#fields.map(({ column, read }) => [column.name, read()]);
    return cells.some(([, value]) => value === undefined) ? null : Object.fromEntries(cells);
  }

  get edits() {
    return this.#fields
      .filter(({ column, read }) => ![column.start, undefined].includes(read()))
      .map(({ column: { name, kind }, read }) => ({ name, kind, value: read() }));
  }

  filter(text) {
    for (const { column, element } of this.#fields) {
      element.hidden = !column.name.toLowerCase().includes(text.trim().toLowerCase());
    }
  }

  flag(warnings) {
    const names = new Set(warnings.map(({ column }) => column));
    for (const { column, element } of this.#fields) {
      element.classList.toggle("flagged", names.has(column.name));
    }
  }
}

/** `read` gives null for "no value", and undefined for what is not a value yet. */
function field(column, id, value) {
  const name = html("label", { for: id }, column.name);
  const { parts, read } = (column.labels ? menu : slider)(column, id, value);
  return { column, read, element: html("div", { class: "field" }, name, ...parts) };
}

function menu(column, id, value) {
  const choices = [...column.labels, null];
  const words = [...column.labels.map((label) => shorten(column.show(label), 60)), "(no value)"];
  const select = html("select", { id }, ...words.map((word) => html("option", {}, word)));
  select.selectedIndex = choices.indexOf(choices.includes(value) ? value : column.start);
  return { parts: [select], read: () => choices[select.selectedIndex] };
}

function slider(column, id, value) {
  const { name, stops, show, toNumber } = column;
  const box = html("input", { id, ...column.input, required: "" });
  const range = html("input", { type: "range", max: stops.length - 1, "aria-label": name });
  const blank = html("input", { type: "checkbox", "aria-label": `No value for ${name}` });
  const ends = html("span", { class: "aside" }, `${show(stops[0])} to ${show(stops.at(-1))}`);
  const fault = html("p", { class: "fault", role: "alert" });
  const read = () => (blank.checked ? null : box.value ? column.fromText(box.value) : undefined);

  function settle() {
    const now = read();
    box.disabled = range.disabled = now === null;
    box.setAttribute("aria-invalid", now === undefined);
    fault.textContent = now === undefined ? `Enter a ${column.kind}, or tick “no value”.` : "";
    if (!box.value) return;
    const typed = column.fromText(box.value);
    range.value = stops.filter((stop) => toNumber(stop) < toNumber(typed)).length;
    range.setAttribute("aria-valuetext", show(typed));
  }

  range.addEventListener("input", () => (box.value = stops[range.value]));
  for (const control of [box, range, blank]) control.addEventListener("input", settle);
  box.value = value ?? column.start;
  blank.checked = value === null;
  settle();
  const tick = html("label", { class: "blank aside" }, blank, "no value");
  return { parts: [box, range, html("div", { class: "under" }, ends, tick), fault], read };
}
