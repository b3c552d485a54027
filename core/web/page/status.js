// How pipelines are doing as a whole: the heading, the list, and notices.

import { html } from "./dom.js";
import * as format from "./format.js";
import { link } from "./route.js";

/** @import {Failure, Listing, Pipeline, Status} from "./api.js" */

const TONES = { starting: "", running: "good", ended: "", stopped: "", failed: "bad", invalid: "bad" };

/** @param {{status: Status, error: string?}} pipeline @param {boolean} isCurrent */
function badge({ status, error }, isCurrent) {
  if (!isCurrent) return html("span.tag.status", {}, "no answer");
  if (status === "running" && error) return html("span.tag.status.warning", {}, "running, edit refused");
  return html(`span.tag.status.${TONES[status]}`, {}, status);
}

/** @param {Pipeline} pipeline @param {boolean} isCurrent */
export function title(pipeline, isCurrent) {
  const facts = [
    pipeline.started && `since ${format.moment(pipeline.started)} UTC`,
    pipeline.threads && format.plural(pipeline.threads, "thread"),
    pipeline.reloads && format.plural(pipeline.reloads, "reload"),
  ];
  return [html("h1", { title: pipeline.path }, pipeline.name), badge(pipeline, isCurrent),
    html("p", {}, facts.filter(Boolean).join(" · "))];
}

/** @param {Listing[]} pipelines @param {string | undefined} chosen @param {boolean} isCurrent */
export const pipelineList = (pipelines, chosen, isCurrent) => pipelines.map((pipeline) =>
  html("a.panel", { href: link({ pipeline: pipeline.name }), "aria-current": pipeline.name === chosen },
    html("strong", {}, pipeline.name), badge(pipeline, isCurrent),
    pipeline.status === "running" && html("span", {}, format.rate(pipeline.rate))));

/** @param {string} tone @param {string} headline @param {string} advice @param {string?} [cause] */
const notice = (tone, headline, advice, cause) =>
  html(`div.notice.${tone}`, {}, html("p", {}, html("b", {}, headline), ` ${advice}`), cause && html("pre", {}, cause));

/** @param {Failure} failure @param {string?} lastAnswer when weir last answered */
export function failureNotice({ status, message }, lastAnswer) {
  if (status === 401) return notice("bad", "That token is wrong.", "");
  if (status) return notice("bad", "weir refused the page's request.", "", message);
  const since = lastAnswer ? ` What you see is from ${format.moment(lastAnswer)} UTC.` : "";
  return notice("warning", "weir is not answering.",
    `It has ended or cannot be reached, and the page keeps trying.${since}`);
}

/** @param {Pipeline} pipeline */
export function pipelineNotice({ status, error }) {
  if (status === "failed") return notice("bad", "The pipeline has failed.", "", error);
  if (status === "invalid") return notice("bad", "The pipeline has a mistake,", "so it has not started.", error);
  return error && notice("warning", "An edit was refused.", "The version before it goes on.", error);
}
