// One key of a stage: its open windows and what each waits for, or else its timers and state.

import { html, nothing } from "./dom.js";
import * as format from "./format.js";
import { parts, plain } from "./json.js";
import { stamp, value } from "./records.js";
import { link } from "./route.js";

/** @import {Json, KeyState, OpenWindow} from "./api.js" */
/** @import {StageWatch} from "./watch.js" */

const CLOCKS = { event: "event time", wall: "wall time", quiet: "wall time, if nothing comes" };

/** @param {Json} key */
export const keyText = (key) => parts(key).map(plain).join(", ");

/** @param {StageWatch} watch @param {Json} key */
export const keyLink = (watch, key) => link({ ...watch.name, tab: "keys", key });

/** @param {StageWatch} watch @param {{count: number, keys: Json[]}} known */
function picker(watch, { count, keys }) {
  const option = watch.details?.options.get("key");
  if (!option) return null;
  const fields = (option.startsWith("[") ? parts(option) : [option]).map(plain), chosen = keyText(watch.key ?? "[]");
  return html("div.picker", {},
    html("form", { id: "find-key", "data-key": watch.name.stage },
      fields.map((field) => html("input", {
        name: "field", placeholder: field, "aria-label": `Value of ${field}`, required: true,
        autocomplete: "off", autocapitalize: "off", spellcheck: "false",
      })),
      html("button", {}, "Find")),
    html("nav", { "aria-label": "Keys" }, keys.map((key) =>
      html("a", { href: keyLink(watch, key), "aria-current": keyText(key) === chosen }, keyText(key)))),
    html("small", {}, (count > keys.length ? `${keys.length} of about ` : "") + format.plural(count, "key")));
}

/**
 * Gives the place of each time on a line that holds all the windows and the watermark.
 * @param {OpenWindow[]} windows @param {string?} watermark
 */
function timeline(windows, watermark) {
  const times = [watermark, ...windows.flatMap(({ start, end }) => [start, end])]
    .flatMap((time) => (time ? Date.parse(time) : []));
  const first = Math.min(...times), span = Math.max(...times) - first || 1;
  return (/** @type {string} */ time) => `${(2 + (96 * (Date.parse(time) - first)) / span).toFixed(1)}%`;
}

/** @param {OpenWindow[]} windows @param {string?} watermark */
function openWindows(windows, watermark) {
  const at = timeline(windows, watermark);
  return html("ol.windows", {}, windows.map(({ start, end, records, waiting_for }) => html("li", {},
    html("p", {},
      html("b", {}, start && end ? [stamp(start), " to ", stamp(end)] : "Without bounds"),
      html("span", {}, format.plural(records, "record"))),
    start && end && html("div.timeline", { "aria-hidden": true },
      html("div", { style: `left:${at(start)};right:calc(100% - ${at(end)})` }),
      watermark && html("i", { style: `left:${at(watermark)}` })),
    html("div.waits", {}, html("span", {}, waiting_for.length > 1 ? "Waits for any of" : "Waits for"),
      html("ul", {}, waiting_for.map((reason) => html("li", {}, reason)))))));
}

/** @param {Json} key @param {NonNullable<KeyState["elsewhere"]>} place */
const keyElsewhere = (key, { group, shard, worker }) => html("div.key", {},
  html("header", {}, html("h3", {}, html("bdi", {}, keyText(key) || "All records"))),
  nothing(`It is in key group ${group} of shard ${shard}, which ` +
    (worker ? `the worker ${worker} has.` : "is not here.")));

/** @param {Json} key @param {KeyState} found */
function keyState(key, { watermark, held, timers, state, stateJson, elsewhere }) {
  if (elsewhere) return keyElsewhere(key, elsewhere);
  const windows = state?.windows, isEmpty = windows ? !windows.length : !state && !timers.length;
  return html("div.key", {},
    html("header", {},
      html("h3", {}, html("bdi", {}, keyText(key) || "All records")),
      held > 0 && html("span", {}, `${format.plural(held, "record")} held for ordering`),
      html("span.watermark", {}, watermark ? ["watermark ", stamp(watermark)] : "no watermark yet")),
    isEmpty && nothing(held ? "Its records go on once the watermark passes them." : "Nothing is open for this key."),
    windows ? openWindows(windows, watermark) : state && value(stateJson),
    windows && !!state.more && html("small", {}, `And ${format.plural(state.more, "more window")}.`),
    !windows && html("ul", {}, timers.map(({ clock, time }) =>
      html("li", {}, "A timer at ", stamp(time), ` in ${CLOCKS[clock]}`))));
}

/** @param {StageWatch} watch @param {boolean} isRunning */
export function keys(watch, isRunning) {
  if (!isRunning) return nothing("Keys can be seen only while the pipeline runs.");
  if (!watch.keys) return nothing("The stage has not answered yet.");
  return html("div.keys", {}, picker(watch, watch.keys),
    watch.key && watch.keyState ? keyState(watch.key, watch.keyState)
      : nothing(watch.key ? "The stage has not answered for this key." : "No key has any state now."));
}
