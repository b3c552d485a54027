// Lists of records and of log lines, the latest first.

import { html, nothing } from "./dom.js";
import * as format from "./format.js";
import { tokens } from "./json.js";

/** @import {Json, LogLine, Rejection, Sampled} from "./api.js" */

const MOST_CHARACTERS = 2000;

/** A value with its own digits, coloured. @param {Json} json */
export function value(json) {
  const list = tokens(json.slice(0, MOST_CHARACTERS)), rest = json.length - MOST_CHARACTERS;
  return html("code", {},
    list.map((token, i) => {
      if (/^[{}[\],:]$/.test(token)) return token === "," || token === ":" ? `${token} ` : token;
      return html(`bdi.${list[i + 1] === ":" ? "name" : token.startsWith('"') ? "text" : "number"}`, {}, token);
    }),
    rest > 0 && ` … and ${format.plural(rest, "more character")}`);
}

/** @param {string?} time */
export const stamp = (time) => html("time", { datetime: time ?? false, title: time ?? false }, format.moment(time));

/** @param {string} label @param {Element[]} rows */
const list = (label, rows) => html("ol.rows", { tabindex: 0, "aria-label": label }, rows);

/** @param {Sampled[]} items */
export const sampled = (items) => list("Sampled records", items.map(({ time, port, record }) =>
  html("li", {}, stamp(time), html("div", {}, port && html("span.tag", {}, port), value(record)))));

/** @param {Rejection[]} items the latest last */
export function rejected(items) {
  if (!items.length) return nothing("This stage has rejected nothing.");
  return list("Rejected records", [...items].reverse().map(({ time, error, where, record }) =>
    html("li", {}, stamp(time), html("div", {},
      html("p", {}, html("bdi.bad", {}, error), where && html("bdi.where", {}, where)), value(record)))));
}

/** @param {LogLine[]} lines the latest last */
export function log(lines) {
  if (!lines.length) return nothing("Nothing has been logged.");
  return list("Log lines", [...lines].reverse().map(({ time, level, stage, message }) =>
    html("li", {}, stamp(time), html("div", {},
      level !== "info" && html(`span.tag.${level === "error" ? "bad" : "warning"}`, {}, level),
      stage && html("b", {}, `${stage} `), html("bdi", {}, message)))));
}
