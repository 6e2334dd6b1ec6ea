// The page's question as curl and as Python. This file is never given the key, so cannot show it.

import { byId } from "./dom.js";

const KEY_VARIABLE = "CREDBAND_API_KEY";

// JSON leaves these raw, but they are invisible, reorder text, or change when copied.
const UNSEEN = /[\x7f-\xa0\xad\u200b-\u200f\u2028-\u202f\u2060-\u2069\ufeff]/g;

export function showSnippets(call) {
  byId("curl").textContent = curl(call);
  byId("python").textContent = python(call);
  byId("key-note").hidden = !call.needsKey;
}

export async function copySnippet(button) {
  const snippet = byId(button.dataset.copies);
  const label = (button.dataset.label ??= button.textContent);
  try {
    await navigator.clipboard.writeText(snippet.textContent);
    button.textContent = "Copied";
  } catch {
    getSelection().selectAllChildren(snippet); // plain HTTP has no clipboard, except on localhost
    button.textContent = "Selected: now copy it";
  }
  setTimeout(() => (button.textContent = label), 2000);
}

function curl({ address, model, row, level, needsKey }) {
  const body = `{
  "model": ${literal(model)},
  "levels": [${level}],
  "rows": [{
${cells(row, "null")}
  }]
}`;
  return [
    `curl ${quoted(`${address}predict`)}`,
    ...(needsKey ? [`-H "Authorization: Bearer $${KEY_VARIABLE}"`] : []),
    "-H 'Content-Type: application/json'",
    `-d ${quoted(body)}`,
  ].join(" \\\n  ");
}

function python({ address, model, row, level, needsKey }) {
  const key = needsKey ? `, api_key=os.environ["${KEY_VARIABLE}"]` : "";
  return `${needsKey ? "import os\n\n" : ""}import credband

row = {
${cells(row, "None")},
}
with credband.Client(${literal(address)}${key}) as client:
    reply = client.predict([row], model=${literal(model)}, levels=[${level}])

answer = reply.predictions[0]
print(answer.mean, answer.intervals[0].lower, answer.intervals[0].upper)`;
}

function cells(row, nothing) {
  return Object.entries(row)
    .map(([name, value]) => `    ${literal(name)}: ${value === null ? nothing : literal(value)}`)
    .join(",\n");
}

/** A string or number, spelled so that JSON and Python both read it. */
function literal(value) {
  const escape = (letter) => `\\u${letter.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return JSON.stringify(value).replace(UNSEEN, escape);
}

/** One word for a POSIX shell. */
const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
