// The JSON API. A member of the type Json is a user's value, kept as the text that weir sent.

import { members, parts } from "./json.js";

/**
 * @typedef {string} Json
 * @typedef {string} Time ISO 8601
 * @typedef {"starting" | "running" | "ended" | "stopped" | "failed" | "invalid"} Status
 * @typedef {{name: string, path: string, status: Status, error: string?, rate: number}} Listing
 * @typedef {{name: string, kind: "source" | "transform" | "sink", use: string, format: string?,
 *   in: number, out: number, errors: number, unread: number, rate_in: number, rate_out: number,
 *   rate_errors: number, busy: number, latency: number?, watermark: Time?, lag: number?, idle: boolean,
 *   state_bytes: number, backlog: number, progress: number?, has_keys: boolean,
 *   shards: {here: number, all: number}?}} Stage
 * @typedef {{from: string, port: string, to: string, rate: number, pending: number, pressure: number,
 *   buffer: string?}} Edge
 * @typedef {{number: number, time: Time, duration: number, bytes: number}} Checkpoint
 * @typedef {{name: string, path: string, status: Status, error: string?, started: Time?, reloads: number,
 *   endless: boolean, threads: number, keeping_up: boolean, bottleneck: string?, stages: Stage[],
 *   edges: Edge[], checkpoints: Checkpoint[], has_places: boolean, worker: string?}} Pipeline
 * @typedef {{id: string, tasks: {part: string, first_group: number?, last_group: number?}[]}} Worker
 * @typedef {{name: string, tasks: number, held: number, machine: string?, rate: number, held_up: boolean,
 *   wanted_workers: number}} Part
 * @typedef {{paused: boolean, wanted_workers: number, set_aside: number, workers: Worker[], parts: Part[],
 *   buffers: {name: string, from: string, pending: number}[]}} Census
 * @typedef {{time: Time, level: "info" | "warning" | "error", stage: string?, message: string}} LogLine
 * @typedef {{time: Time, error: string, where: string?, record: Json}} Rejection
 * @typedef {{options: Map<string, Json>, rejected: Rejection[], logs: LogLine[]}} Details
 * @typedef {{port: string, time: Time?, record: Json}} Sampled
 * @typedef {{start: Time?, end: Time?, records: number, waiting_for: string[]}} OpenWindow
 * @typedef {{watermark: Time?, held: number, timers: {clock: "event" | "wall" | "quiet", time: Time}[],
 *   state: {windows?: OpenWindow[], more?: number}?, stateJson: Json,
 *   elsewhere?: {shard: number, group: number, worker: string?}}} KeyState
 * @typedef {{key: string, lat: number, lon: number, time: Time, fired: boolean}} Place
 * @typedef {{pipeline: string, stage: string}} StageName
 */

const PATIENCE_MS = 8000;

/** A request that failed. The status is HTTP's, or 0 if weir did not answer. */
export class Failure extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * The token lasts as long as the tab. A cookie would also go to every other port of this host.
 * @param {string} token in which what cannot stand in a header makes it a wrong one
 */
export const setToken = (token) => sessionStorage.setItem("token", token.replace(/[^!-~]/g, "?"));
export const hasToken = () => sessionStorage.getItem("token") !== null;

/**
 * @param {string} name
 * @param {Record<string, string | number | undefined>} [parameters]
 */
async function text(name, parameters = {}) {
  const query = Object.entries(parameters).flatMap(([key, value]) =>
    value === undefined ? [] : `${key}=${encodeURIComponent(value)}`);
  let response, body;
  try {
    response = await fetch(`api/${name}?${query.join("&")}`, {
      headers: hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {},
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    body = await response.text();
  } catch {
    throw new Failure(0, "no answer");
  }
  if (response.ok) return body;
  const isOurs = response.headers.get("Content-Type")?.startsWith("application/json");
  throw isOurs ? new Failure(response.status, JSON.parse(body).error) : new Failure(0, response.statusText);
}

/** @param {Json} json @param {string} name */
const member = (json, name) => members(json).get(name) ?? "null";

/** @param {Json} list of objects that each hold a user's record, or input that was none */
const withRecords = (list) => parts(list).map((item) => {
  const fields = members(item);
  return { ...JSON.parse(item), record: fields.get("record") ?? fields.get("raw") ?? "null" };
});

/** @returns {Promise<{version: string, pipelines: Listing[]}>} */
export const pipelines = () => text("pipelines").then(JSON.parse);

/** @param {string} pipeline @returns {Promise<Pipeline>} */
export const pipeline = (pipeline) => text("pipeline", { pipeline }).then(JSON.parse);

/** @param {string} pipeline @returns {Promise<Census>} */
export const census = (pipeline) => text("cluster", { pipeline }).then(JSON.parse);

/** @param {string} pipeline @returns {Promise<{logs: LogLine[]}>} */
export const logs = (pipeline) => text("logs", { pipeline }).then(JSON.parse);

/** @param {string} pipeline @param {number} [after] @returns {Promise<{next: number, items: Place[]}>} */
export const places = (pipeline, after) => text("places", { pipeline, after }).then(JSON.parse);

/** @param {StageName} name @returns {Promise<Details>} */
export async function details(name) {
  const body = await text("stage", name);
  return {
    options: members(member(body, "options")),
    rejected: withRecords(member(body, "rejected")),
    logs: JSON.parse(body).logs,
  };
}

/** @param {StageName} name @param {number} [after] @returns {Promise<{next: number, items: Sampled[]}>} */
export async function sample(name, after) {
  const body = await text("sample", { ...name, after });
  return { next: JSON.parse(body).next, items: withRecords(member(body, "items")) };
}

/** @param {StageName} name @returns {Promise<{count: number, keys: Json[]}>} */
export async function keys(name) {
  const body = await text("keys", name);
  return { count: JSON.parse(body).count, keys: parts(member(body, "keys")) };
}

/** @param {StageName} name @param {Json} key @returns {Promise<KeyState>} */
export async function keyState(name, key) {
  const body = await text("keys", { ...name, key });
  return { ...JSON.parse(body), stateJson: member(body, "state") };
}
