// An operator's first questions, each with its answer and a link to the rest.

import { bars, sparkline } from "./chart.js";
import { html } from "./dom.js";
import * as format from "./format.js";
import { link } from "./route.js";
import { hindmost, intake, isElsewhere, isLive, isWindow, rejectedBy, slowestSource, total } from "./stages.js";

/** @import {Pipeline} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {Watch} from "./watch.js" */

const CHECKPOINTS_KEPT = 60;

/**
 * @param {string} question @param {string} tone @param {string} answer
 * @param {Child[]} detail @param {Child} figure
 */
const card = (question, tone, answer, detail, figure) => html("article.panel.card", {},
  html("h2", {}, question), html(`p.answer.${tone}`, {}, answer), html("p.detail", {}, detail), figure);

/** @param {Pipeline} pipeline @param {string} stage @param {string} [tab] */
const stageLink = (pipeline, stage, tab) => html("a", { href: link({ pipeline: pipeline.name, stage, tab }) }, stage);

/** @param {Watch} watch @param {Pipeline} pipeline */
function keepingUp(watch, pipeline) {
  const { stages, bottleneck } = pipeline, question = "Is it keeping up?", rate = intake(stages);
  const isBehind = isLive(pipeline) && pipeline.endless && !pipeline.keeping_up;
  const trend = sparkline(watch.series(intake), isBehind ? "warning" : "accent");
  const sources = stages.filter((stage) => stage.kind === "source");
  const read = format.plural(total(sources, (source) => source.out), "record");
  if (!isLive(pipeline)) return card(question, "", "Not running", [`It has read ${read}.`], trend);

  const reading = `Reading ${rate < 10 ? format.short(rate) : format.count(rate)} records a second.`;
  const detail = [sources.every(isElsewhere) ? "The sources are on other workers." : reading,
    ...(bottleneck ? [" The bottleneck is ", stageLink(pipeline, bottleneck), "."] : [])];
  if (pipeline.endless) return card(question, isBehind ? "warning" : "good", isBehind ? "No" : "Yes", detail, trend);
  const known = sources.flatMap((source) => source.progress ?? []);
  return card(question, "", known.length ? `${format.percent(Math.min(...known))} read` : "Reading", detail, trend);
}

/** @param {Watch} watch @param {Pipeline} pipeline */
function eventTime(watch, pipeline) {
  const windows = pipeline.stages.filter(isWindow), stage = hindmost(windows.length ? windows : pipeline.stages);
  const question = windows.length ? "What do windows wait for?" : "How far is event time?";
  const trend = sparkline(watch.series((stages) => {
    const lag = stages.find(({ name }) => name === stage?.name)?.lag ?? null;
    return lag && Math.max(0, lag);
  }), "accent");
  if (!stage || !isLive(pipeline)) return card(question, "", "–", ["The pipeline is not running."], trend);

  const here = stageLink(pipeline, stage.name);
  if (isElsewhere(stage)) return card(question, "", "–", [here, " runs on other workers."], trend);
  // What holds a worker's watermark back may be on another.
  const source = pipeline.worker ? undefined : slowestSource(pipeline, stage);
  const holder = source && source !== stage ? [", held by ", stageLink(pipeline, source.name)] : [];
  const cause = source ? [...holder, "."] : [pipeline.worker ? "." : "; its sources are idle."];
  if (stage.watermark && stage.lag !== null)
    return card(question, "", `Watermark ${format.lag(stage.lag)}`,
      ["At ", here, ` it is ${format.moment(stage.watermark)}`, ...cause], trend);
  return card(question, "", pipeline.endless ? "No watermark yet" : "The end of the input",
    ["Event time has not started at ", here, ...cause], trend);
}

/** @param {Watch} watch @param {Pipeline} pipeline */
function rejections(watch, pipeline) {
  const count = total(pipeline.stages, rejectedBy), last = watch.lastRejection, question = "What was rejected?";
  const trend = sparkline(watch.series((stages) => total(stages, rejectedBy)), count ? "bad" : "quiet");
  if (!count) return card(question, "", "Nothing", ["No errors, and no record set aside."], trend);
  return card(question, "bad", format.plural(count, "record"),
    last ? ["Last by ", stageLink(pipeline, last.stage, "rejected"), `: ${last.error}`] : [], trend);
}

/** @param {Pipeline} pipeline */
function checkpoints({ checkpoints }) {
  const last = checkpoints.at(-1), question = "Last checkpoint";
  const figure = bars(checkpoints.map(({ number, time, duration, bytes }) => ({
    value: duration,
    label: `No. ${number} at ${format.moment(time)}: ${format.duration(duration)}, ${format.bytes(bytes)}`,
  })), CHECKPOINTS_KEPT);
  if (!last) return card(question, "", "None yet", ["No checkpoint has been taken in this run."], figure);
  const longest = Math.max(...checkpoints.map((one) => one.duration));
  return card(question, "", format.duration(last.duration),
    [`No. ${format.count(last.number)} saved ${format.bytes(last.bytes)} at ${format.moment(last.time)}. ` +
     `The longest of these took ${format.duration(longest)}.`], figure);
}

/** @param {Watch} watch @param {Pipeline} pipeline */
export const summary = (watch, pipeline) =>
  [keepingUp(watch, pipeline), eventTime(watch, pipeline), rejections(watch, pipeline), checkpoints(pipeline)];
