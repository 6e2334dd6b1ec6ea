// Building elements. Strings become text nodes, so a column's name is never read as markup.

export const byId = (id) => document.getElementById(id);

export const html = (tag, attributes, ...children) =>
  fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

/** A name on one line. Names often end in their units, so the middle goes. */
export function shorten(name, longest) {
  const letters = [...name.replace(/\s+/g, " ")];
  const half = Math.floor(longest / 2);
  if (letters.length > longest) letters.splice(half, letters.length - 2 * half + 1, "…");
  return letters.join("");
}

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}
