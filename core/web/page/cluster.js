// The cluster as a whole: its workers with their key groups, its parts, and its buffers.

import { sparkline } from "./chart.js";
import { entry, heading, html, nothing } from "./dom.js";
import * as format from "./format.js";

/** @import {Census, Part, Pipeline, Worker} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Watch} from "./watch.js" */

const KEY_GROUPS = 128;
const HUES = 6;

/** @param {string} title @param {string[]} columns @param {(Child | Child[])[][]} rows */
const table = (title, columns, rows) => html("table", { "aria-label": `${title}s` },
  html("thead", {}, html("tr", {}, [title, ...columns].map((name) => html("th", { scope: "col" }, name)))),
  html("tbody", {}, rows.map(([name, ...cells]) =>
    html("tr", {}, html("th", { scope: "row" }, name), cells.map((cell) => html("td", {}, cell))))));

/** Runs of key groups, with neighbours joined. @param {Worker} worker @param {string} part */
function groupsOf(worker, part) {
  /** @type {[number, number][]} */ const runs = [];
  for (const { part: name, first_group: first, last_group: last } of worker.tasks) {
    if (name !== part || first === null || last === null) continue;
    const before = runs.at(-1);
    if (before?.[1] === first - 1) before[1] = last;
    else runs.push([first, last]);
  }
  return runs;
}

/** What a worker has of one part. @param {Worker} worker @param {Part} part */
function share(worker, part) {
  const count = worker.tasks.filter((task) => task.part === part.name).length, runs = groupsOf(worker, part.name);
  const at = (/** @type {number} */ groups) => `${(100 * groups) / KEY_GROUPS}%`;
  return count > 0 && html("div.share", {},
    html("p", {}, html("b", {}, part.name),
      part.tasks > 1 && ` ${count} of ${part.tasks} shards`,
      runs.length > 0 && `, key groups ${runs.map((run) => [...new Set(run)].join("–")).join(", ")}`),
    runs.length > 0 && html("div.groups", { "aria-hidden": true },
      runs.map(([first, last]) => html("div", { style: `left:${at(first)};width:${at(last - first + 1)}` }))));
}

/** @param {Census} census @param {string?} own this worker's id */
const workers = (census, own) => html("ol.workers", { "aria-label": "Workers" }, census.workers.map((worker, i) =>
  html(`li.hue${i % HUES}`, {},
    html("h3", {}, worker.id, worker.id === own && html("span.tag", {}, "this worker")),
    worker.tasks.length ? census.parts.map((part) => share(worker, part)) : html("p", {}, "It runs no task."))));

/** @param {Census} census */
const parts = (census) => table("Part", ["Tasks running", "Rate", "Wanted workers"], census.parts.map((part) => [
  [part.name, part.machine && html("span.tag", {}, `pinned to ${part.machine}`),
    part.held_up && html("span.tag.warning", {}, "held up")],
  html(part.held < part.tasks && part.wanted_workers ? "span.warning" : "span", {}, `${part.held} of ${part.tasks}`),
  format.rate(part.rate),
  format.count(part.wanted_workers),
]));

/** @param {Census} census */
const buffers = (census) => census.buffers.length > 0 && table("Buffer", ["From", "Pending"],
  census.buffers.map(({ name, from, pending }) => [name, from, format.count(pending)]));

/** @param {Watch} watch @param {Pipeline} pipeline */
export function clusterPanel({ census, censusFailure, backlogs }, pipeline) {
  const title = heading("Cluster", html("span", {}, "All workers together"),
    census?.paused && html("span.tag.warning", {}, "paused"));
  if (!census) return [title, nothing(`The cluster's figures are missing: ${censusFailure}`)];
  const isShort = census.wanted_workers > census.workers.length;
  return [title, html("div.halves", {},
    html("div", {},
      html("dl.facts", {},
        entry("Workers", format.count(census.workers.length)),
        entry("Wanted", html(isShort ? "span.warning" : "span", {}, format.count(census.wanted_workers))),
        entry("Pending", format.count(backlogs.at(-1)?.value ?? 0)),
        entry("Set aside", format.count(census.set_aside))),
      sparkline(backlogs, isShort ? "warning" : "accent"),
      parts(census),
      buffers(census)),
    workers(census, pipeline.worker))];
}
