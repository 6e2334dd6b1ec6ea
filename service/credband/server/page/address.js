// The address's fragment holds the model, the level and the row, so a link or a reload shows the
// same answer. A browser never sends a fragment, so no value reaches a server's log.

export function readAddress() {
  const given = new URLSearchParams(location.hash.slice(1));
  const model = given.get("model") ?? new URLSearchParams(location.search).get("model");
  let row = {};
  try {
    row = { ...JSON.parse(given.get("row")) };
  } catch {
    // A link that was cut short still names its model.
  }
  return { model, row, level: given.get("level"), vary: given.get("vary") };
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
