// All that the page knows of one pipeline. weir keeps no history, so that is gathered here.

import * as api from "./api.js";
import { isLive, isWindow, rejectedBy } from "./stages.js";

/** @import {Census, Details, Json, KeyState, LogLine, Pipeline, Place, Rejection, Sampled, Stage} from "./api.js" */
/** @import {Route} from "./route.js" */

const HISTORY_SECONDS = 300;
const MOST_SAMPLED = 30;
const MOST_PLACES = 5000;

/**
 * Gives nothing if weir cannot tell just now, as when a reload has removed the stage.
 * @template T @param {Promise<T>} request
 */
const ifAnswered = (request) => request.catch((error) => {
  if (!(error instanceof api.Failure)) throw error;
  return undefined;
});

/** What is known of the stage on show. */
export class StageWatch {
  /** @type {Details | undefined} */ details;
  /** @type {Sampled[]} the latest first */ sample = [];
  /** @type {number | undefined} */ sampledTo;
  /** @type {{count: number, keys: Json[]} | undefined} */ keys;
  /** @type {Json | undefined} */ key;
  /** @type {KeyState | undefined} */ keyState;
  isPaused = false;
  tab = "";

  /** @param {string} pipeline @param {string} stage */
  constructor(pipeline, stage) {
    this.name = { pipeline, stage };
  }

  /** @param {Stage} stage @param {Route} route @param {boolean} isRunning */
  async refresh(stage, route, isRunning) {
    const tabs = [...(stage.has_keys ? ["keys"] : []), "sample", "rejected", "log", "options"];
    this.tab = tabs.find((tab) => tab === route.tab) ?? (stage.has_keys && isWindow(stage) ? "keys" : "sample");
    this.details = (await ifAnswered(api.details(this.name))) ?? this.details;
    if (isRunning && this.tab === "sample" && !this.isPaused) await ifAnswered(this.#refreshSample());
    if (isRunning && this.tab === "keys") await ifAnswered(this.#refreshKeys(route.key));
  }

  async #refreshSample() {
    const { next, items } = await api.sample(this.name, this.sampledTo);
    this.sampledTo = next;
    if (!this.isPaused) this.sample = [...items.reverse(), ...this.sample].slice(0, MOST_SAMPLED);
  }

  /** @param {Json} [chosen] */
  async #refreshKeys(chosen) {
    this.keys = await api.keys(this.name);
    this.keys.keys.sort(new Intl.Collator("en", { numeric: true }).compare);
    const key = chosen ?? this.key ?? this.keys.keys.at(0);
    if (key !== this.key) [this.key, this.keyState] = [key, undefined];
    if (key) this.keyState = await api.keyState(this.name, key);
  }
}

export class Watch {
  /** @type {Pipeline | undefined} */ pipeline;
  /** @type {{time: number, stages: Stage[]}[]} in seconds */ history = [];
  /** @type {LogLine[]} */ logs = [];
  /** @type {Place[]} */ places = [];
  /** @type {number | undefined} */ placedTo;
  /** @type {Rejection & {stage: string} | undefined} */ lastRejection;
  /** @type {StageWatch | undefined} */ stage;
  /** @type {Census | undefined} */ census;
  /** @type {{time: number, value: number}[]} what waits in all its buffers */ backlogs = [];
  censusFailure = "";

  /** @param {string} name */
  constructor(name) {
    this.name = name;
  }

  /** @param {Route} route */
  async refresh(route) {
    const pipeline = await api.pipeline(this.name);
    if (pipeline.started !== this.pipeline?.started) this.#forgetRun();
    const before = this.pipeline?.stages ?? [], { stages } = pipeline, time = Date.now() / 1000;
    this.pipeline = pipeline;
    if (isLive(pipeline))
      this.history = [...this.history.filter((past) => time - past.time < HISTORY_SECONDS), { time, stages }];

    const stage = stages.find(({ name }) => name === route.stage) ?? stages.find(isWindow) ?? stages.at(0);
    if (stage?.name !== this.stage?.name.stage) this.stage = stage && new StageWatch(this.name, stage.name);
    const rejecting = stages.filter((now) =>
      rejectedBy(now) > 0 && !before.some((then) => then.name === now.name && rejectedBy(then) === rejectedBy(now)));
    await Promise.all([
      stage && this.stage?.refresh(stage, route, isLive(pipeline)),
      ifAnswered(api.logs(this.name).then(({ logs }) => (this.logs = logs))),
      pipeline.worker && this.#refreshCensus(time),
      pipeline.has_places && ifAnswered(this.#refreshPlaces()),
      ...rejecting.map(({ name }) => ifAnswered(this.#noteRejection(name))),
    ]);
  }

  /** Another run numbers its samples and places afresh. */
  #forgetRun() {
    this.pipeline = this.stage = this.placedTo = this.lastRejection = undefined;
    this.places = [];
  }

  /** @param {number} time */
  async #refreshCensus(time) {
    try {
      this.census = await api.census(this.name);
      const value = this.census.buffers.reduce((sum, buffer) => sum + buffer.pending, 0);
      this.backlogs = [...this.backlogs.filter((past) => time - past.time < HISTORY_SECONDS), { time, value }];
    } catch (error) {
      if (!(error instanceof api.Failure)) throw error;
      [this.census, this.censusFailure] = [undefined, error.message];
    }
  }

  async #refreshPlaces() {
    const { next, items } = await api.places(this.name, this.placedTo);
    this.placedTo = next;
    this.places = [...this.places, ...items].slice(-MOST_PLACES);
  }

  /** @param {string} stage */
  async #noteRejection(stage) {
    const last = (await api.details({ pipeline: this.name, stage })).rejected.at(-1);
    if (last && last.time >= (this.lastRejection?.time ?? "")) this.lastRejection = { ...last, stage };
  }

  /** @param {(stages: Stage[]) => number?} figure */
  series(figure) {
    return this.history.map(({ time, stages }) => ({ time, value: figure(stages) }));
  }
}
