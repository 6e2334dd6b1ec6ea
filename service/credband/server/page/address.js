// The address's fragment holds the model, the level and the row, so a link or a reload shows the
// same answer. A browser never sends a fragment, so no value reaches a server's log.

import { shorten } from "./dom.js";

const MOST_NAMED = 5;

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const model = given.get("model") ?? new URLSearchParams(location.search).get("model");
  // The page writes the row last, so a link that has `vary` and no row was cut short.
  const text = given.get("row") ?? (given.has("vary") ? "" : "{}");
  const whole = parsed(text);
  const row = whole ?? salvaged(text);
  return { model, row, isDamaged: !whole, level: given.get("level"), vary: given.get("vary") };
}

/** What to tell of a `link`, if it could not fill these columns as it stands. */
export function faultOf({ row, isDamaged }, columns) {
  const absent = columns.map(({ name }) => name).filter((name) => !Object.hasOwn(row, name));
  const isPartial = absent.length > 0 && absent.length < columns.length;
  if (!isDamaged && !isPartial) return "";
  if (!absent.length) return "This link has something extra at its end. All its values were read.";
  const more = absent.length > MOST_NAMED ? ` and ${absent.length - MOST_NAMED} more` : "";
  const named = absent.slice(0, MOST_NAMED).map((name) => `“${shorten(name, 30)}”`).join(", ");
  const lead = isDamaged ? "This link was cut short. It has" : "This link has";
  return `${lead} no value for ${named}${more}, so typical values stand in.`;
}

function parsed(text) {
  try {
    return { ...JSON.parse(text) };
  } catch {
    return null;
  }
}

/** The values up to the last that is surely whole: a 44 may have been cut to 4. */
function salvaged(text) {
  for (const { index } of [...text.matchAll(/[,}]/g)].reverse()) {
    const row = parsed(`${text.slice(0, index)}}`);
    if (row) return row;
  }
  return {};
}

/** With `isStep`, Back returns to what was there before. */
export function writeAddress({ row, ...rest }, isStep = false) {
  const fragment = new URLSearchParams({ ...rest, row: JSON.stringify(row) });
  try {
    history[isStep ? "pushState" : "replaceState"](null, "", `${location.pathname}#${fragment}`);
  } catch {
    // Safari limits how often an address may change. The next change catches up.
  }
}
