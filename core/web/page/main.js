// Asks weir once a second while the page can be seen, and draws what is known.

import * as api from "./api.js";
import { clusterPanel } from "./cluster.js";
import { heading, html, nothing, part, show } from "./dom.js";
import { graph } from "./graph.js";
import { keyLink, keyText } from "./keys.js";
import { placesPanel } from "./places.js";
import { log } from "./records.js";
import { route, takeToken } from "./route.js";
import { stagePanel } from "./stage.js";
import { failureNotice, pipelineList, pipelineNotice, title } from "./status.js";
import { summary } from "./summary.js";
import { Watch } from "./watch.js";

const PERIOD_MS = 1000;
const LEAST_WIDTH = 200; // pixels

/** @type {api.Listing[] | undefined} */ let pipelines;
/** @type {Watch | undefined} */ let watch;
/** @type {api.Failure | undefined} */ let failure;
/** @type {string?} */ let lastAnswer = null;
/** Ends the wait for the next refresh. */ let wake = () => {};

async function refresh() {
  const place = route();
  ({ pipelines } = await api.pipelines());
  const names = pipelines.map(({ name }) => name);
  const name = [place.pipeline, watch?.name, names[0]].find((name) => name && names.includes(name));
  if (name !== watch?.name) watch = name ? new Watch(name) : undefined;
  await watch?.refresh(place);
  lastAnswer = new Date().toISOString();
}

/** The width inside a panel's padding. @param {Element} panel */
const roomIn = (panel) =>
  Math.max(LEAST_WIDTH, panel.clientWidth - 2 * parseFloat(getComputedStyle(panel).paddingLeft));

/** @param {Watch} watch @param {api.Pipeline} pipeline */
function drawPipeline(watch, pipeline) {
  const key = watch.stage?.key;
  part("places").hidden = !pipeline.has_places;
  part("cluster").hidden = part("own").hidden = !pipeline.worker;
  if (pipeline.worker) {
    show(part("cluster"), clusterPanel(watch, pipeline));
    show(part("own"), heading("This worker", html("span", {}, `All below is the share of ${pipeline.worker}`)));
  }
  show(part("summary"), summary(watch, pipeline));
  show(part("stage"), stagePanel(watch, pipeline));
  show(part("log"), heading("Log"), log(watch.logs));
  show(part("graph"), graph(pipeline, watch.stage?.name.stage ?? "", roomIn(part("graph"))));
  if (pipeline.has_places) show(part("places"), placesPanel(watch.places, key && keyText(key), roomIn(part("places"))));
}

function draw() {
  const isLocked = failure?.status === 401, pipeline = isLocked ? undefined : watch?.pipeline;
  document.title = pipeline ? `${pipeline.name}: ${failure ? "no answer" : pipeline.status} · weir` : "weir";
  document.body.classList.toggle("stale", !!failure);
  part("login").hidden = !isLocked;
  part("pipelines").hidden = isLocked || (pipelines?.length ?? 0) < 2;
  part("pipeline").hidden = !pipeline?.stages.length;
  show(part("heading"), pipeline && title(pipeline, !failure));
  show(part("pipelines"), pipelineList(pipelines ?? [], watch?.name, !failure));
  if (failure) show(part("notice"), (!isLocked || api.hasToken()) && failureNotice(failure, lastAnswer));
  else if (pipeline) show(part("notice"), pipelineNotice(pipeline));
  else show(part("notice"), pipelines && nothing("There is no pipeline yet."));
  if (watch && pipeline?.stages.length) drawPipeline(watch, pipeline);
}

/** One refresh at a time, so that answers cannot overtake each other. */
async function poll() {
  for (;;) {
    const woken = new Promise((resolve) => (wake = () => resolve(undefined)));
    const period = new Promise((resolve) => setTimeout(resolve, PERIOD_MS));
    const token = takeToken();
    if (token) api.setToken(token);
    if (!document.hidden) {
      try {
        await refresh();
        failure = undefined;
      } catch (error) {
        if (!(error instanceof api.Failure)) throw error;
        failure = error;
      }
      draw();
    }
    await (document.hidden || failure?.status === 401 ? woken : Promise.race([woken, period]));
  }
}

document.addEventListener("submit", (event) => {
  const form = /** @type {HTMLFormElement} */ (event.target), fields = new FormData(form);
  event.preventDefault();
  if (form.id === "login") api.setToken(String(fields.get("token")));
  else if (watch?.stage) location.hash = keyLink(watch.stage, JSON.stringify(fields.getAll("field")));
  form.reset();
  wake();
});

document.addEventListener("click", (event) => {
  const target = /** @type {Element} */ (event.target), stage = part("stage");
  if (target.id === "pause" && watch?.stage) {
    watch.stage.isPaused = !watch.stage.isPaused;
    draw();
  } else if (target.closest("#graph a, #summary a") && stage.getBoundingClientRect().top > innerHeight * 0.8) {
    stage.scrollIntoView();
  }
});

document.addEventListener("visibilitychange", () => wake());
addEventListener("hashchange", () => wake());
addEventListener("resize", draw);
poll();
