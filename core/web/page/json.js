// JSON as it was written. JSON.parse() would round 9007199254740993, shorten 52.520000 and reorder
// fields that are named by numbers, so users' values stay text and are only cut apart.

const TOKEN = /"[^"\\]*(?:\\.[^"\\]*)*"?|[{}[\],:]|[^\s"{}[\],:]+/g;

/** @param {string} json */
export const tokens = (json) => json.match(TOKEN) ?? [];

/**
 * The text of each of an array's elements; of an object, its names and values in turn.
 * @param {string} json
 */
export function parts(json) {
  const found = [];
  let depth = 0, start = 0;
  for (const { 0: token, index } of json.matchAll(TOKEN)) {
    if (token === "{" || token === "[") {
      if (depth++ === 0) start = index + 1;
    } else if (token === "}" || token === "]" ? --depth === 0 : depth === 1 && (token === "," || token === ":")) {
      found.push(json.slice(start, index).trim());
      start = index + 1;
    }
  }
  return found.filter(Boolean);
}

/**
 * The text of an object's values, by name and in order.
 * @param {string} json
 * @returns {Map<string, string>}
 */
export function members(json) {
  const list = parts(json), found = new Map();
  for (let i = 0; i < list.length; i += 2) found.set(JSON.parse(list[i]), list[i + 1]);
  return found;
}

/**
 * A value as one would type it: text without its quotes.
 * @param {string} json
 * @returns {string}
 */
export const plain = (json) => (json.startsWith('"') ? JSON.parse(json) : json);
