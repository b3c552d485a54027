// What follows from a pipeline's figures.

/** @import {Pipeline, Stage} from "./api.js" */

/** @param {Stage} stage */
export const rejectedBy = (stage) => stage.errors + stage.unread;

/** @param {Stage} stage */
export const isWindow = (stage) => stage.use === "window";

/** Whether only other workers run it. @param {Stage} stage */
export const isElsewhere = (stage) => stage.shards?.here === 0;

/** @param {Pipeline} pipeline */
export const isLive = (pipeline) => pipeline.status === "running";

/** Such as "window" or "kafka source". @param {Stage} stage */
export const pluginOf = (stage) => (stage.kind === "transform" ? stage.use : `${stage.use} ${stage.kind}`);

/** @param {Stage[]} stages @param {(stage: Stage) => number} figure */
export const total = (stages, figure) => stages.reduce((sum, stage) => sum + figure(stage), 0);

/** Records read per second. @param {Stage[]} stages */
export const intake = (stages) => total(stages, (stage) => (stage.kind === "source" ? stage.rate_out : 0));

/**
 * The stage with the earliest watermark, or with none yet. An idle one counts only if all are.
 * @param {Stage[]} stages
 */
export const hindmost = (stages) => [...stages].sort((a, b) =>
  Number(a.idle) - Number(b.idle) || (a.watermark ?? "").localeCompare(b.watermark ?? "")).at(0);

/**
 * The source that holds this stage's watermark back, unless all that feed it are idle.
 * @param {Pipeline} pipeline @param {Stage} stage
 */
export function slowestSource(pipeline, stage) {
  const upstream = new Set([stage.name]);
  for (const name of upstream) for (const { from, to } of pipeline.edges) if (to === name) upstream.add(from);
  return hindmost(pipeline.stages.filter((one) => one.kind === "source" && !one.idle && upstream.has(one.name)));
}
