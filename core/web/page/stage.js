// The details of the stage on show.

import { chart } from "./chart.js";
import { entry, heading, html, nothing } from "./dom.js";
import * as format from "./format.js";
import { keys } from "./keys.js";
import * as records from "./records.js";
import { link, route } from "./route.js";
import { isElsewhere, isLive, isWindow, pluginOf, rejectedBy } from "./stages.js";

/** @import {Json, Pipeline, Stage} from "./api.js" */
/** @import {Child} from "./dom.js" */
/** @import {StageWatch, Watch} from "./watch.js" */

/** @param {Stage} stage */
const facts = (stage) => html("dl.facts", {},
  stage.shards && entry("Shards here", `${stage.shards.here} of ${stage.shards.all}`),
  stage.kind !== "source" && entry("In", format.count(stage.in)),
  stage.kind !== "sink" && entry("Out", format.count(stage.out)),
  stage.progress !== null && entry("Read", format.percent(stage.progress)),
  stage.backlog > 0 && entry("Backlog", format.count(stage.backlog)),
  entry("Busy", format.percent(stage.busy)),
  entry("State", format.bytes(stage.state_bytes)),
  entry("Watermark, UTC", records.stamp(stage.watermark)),
  entry("Lag", stage.idle && stage.kind === "source" && !isElsewhere(stage) ? "idle" : format.duration(stage.lag)));

/** @param {Watch} watch @param {Stage} stage */
function charts(watch, stage) {
  /** @param {string} name @param {string} tone @param {"rate_in" | "rate_out" | "rate_errors" | "latency"} figure */
  const series = (name, tone, figure) =>
    ({ name, tone, points: watch.series((stages) => stages.find((one) => one.name === stage.name)?.[figure] ?? null) });
  const rates = [
    ...(stage.kind === "source" ? [] : [series("in", "accent", "rate_in")]),
    ...(stage.kind === "sink" ? [] : [series("out", "second", "rate_out")]),
    ...(stage.errors ? [series("errors", "bad", "rate_errors")] : []),
  ];
  return html("div.charts", {},
    chart("Rate", rates, format.rate),
    chart("Latency", [series("from the source", "accent", "latency")], format.duration));
}

/** @param {StageWatch} watch @param {Stage} stage @param {boolean} isRunning */
function sample(watch, stage, isRunning) {
  const verb = stage.kind === "sink" ? "receives" : "emits";
  return html("div", {},
    html("p.toolbar", {}, `A few of the records that this stage ${verb}.`,
      isRunning && html("button", { id: "pause" }, watch.isPaused ? "Resume" : "Pause")),
    watch.sample.length ? records.sampled(watch.sample)
      : nothing(isRunning ? "Waiting for the next record." : "The pipeline is not running."));
}

/** @param {Map<string, Json>} written */
const options = (written) =>
  html("dl.options", {}, [...written].map(([name, json]) => entry(name, records.value(json))));

/** @param {StageWatch} watch @param {Stage} stage @param {boolean} isRunning */
function tabs(watch, stage, isRunning) {
  const { details } = watch, rejected = rejectedBy(stage);
  /** @type {Record<string, [Child[], () => Child]>} each tab's label and content */
  const all = {
    ...(stage.has_keys && { keys: [[isWindow(stage) ? "Windows" : "Keys"], () => keys(watch, isRunning)] }),
    sample: [["Sample"], () => sample(watch, stage, isRunning)],
    rejected: [["Rejected", rejected > 0 && html("span.tag.bad", {}, format.short(rejected))],
      () => details && records.rejected(details.rejected)],
    log: [["Log"], () => details && records.log(details.logs)],
    options: [["Options"], () => details && options(details.options)],
  };
  return [
    html("nav.tabs", { "aria-label": "Details" }, Object.entries(all).map(([tab, [label]]) =>
      html("a", { href: link({ ...watch.name, tab, key: route().key }), "aria-current": tab === watch.tab }, label))),
    html("div.tab", { "data-key": `${stage.name} ${watch.tab}` }, all[watch.tab]?.[1]()),
  ];
}

/** @param {Watch} watch @param {Pipeline} pipeline */
export function stagePanel(watch, pipeline) {
  const stage = pipeline.stages.find(({ name }) => name === watch.stage?.name.stage);
  if (!stage || !watch.stage) return [];
  return [
    heading(stage.name, html("span", {}, pluginOf(stage), stage.format && `, ${stage.format}`),
      stage.name === pipeline.bottleneck && html("span.tag.warning", {}, "bottleneck")),
    facts(stage),
    charts(watch, stage),
    ...tabs(watch.stage, stage, isLive(pipeline)),
  ];
}
