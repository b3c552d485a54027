// The live graph: stages are links, laid over a drawing of the edges.

import { html, svg } from "./dom.js";
import * as format from "./format.js";
import { layOut } from "./layout.js";
import { link } from "./route.js";
import { isElsewhere, pluginOf, rejectedBy } from "./stages.js";

/** @import {Edge, Pipeline, Stage} from "./api.js" */
/** @import {Slot} from "./layout.js" */

const PRESSED = 0.5; // the pressure from which an edge is marked
const NARROW = 640; // pixels; below it the graph runs downwards
const LEAST_SCALE = 0.66; // a graph that still does not fit scrolls
const ARROW = 7;

// Sizes in pixels as [along, across], and the least and most room between two ranks.
const RIGHTWARDS = { node: [156, 70], label: [88, 54], gap: 14, room: [24, 64] };
const DOWNWARDS = { node: [70, 144], label: [54, 88], gap: 14, room: [28, 28] };

/** @param {Pipeline} pipeline @param {number} width */
function arrange(pipeline, width) {
  const isDown = width < NARROW, { node, label, gap, room: [least, most] } = isDown ? DOWNWARDS : RIGHTWARDS;
  const { nodes, paths, ranks, breadth } = layOut(pipeline.stages.map((stage) => stage.name), pipeline.edges,
    { node: node[1], label: label[1], gap });
  const solid = Math.ceil(ranks / 2) * node[0] + Math.floor(ranks / 2) * label[0];
  const room = Math.max(least, Math.min(most, Math.floor((width - solid) / ranks)));

  /** @param {number} along @param {number} across */
  const xy = (along, across) => (isDown ? [across, along] : [along, across]).map(Math.round);
  /** @param {Slot} slot */
  const start = ({ rank }) => Math.ceil(rank / 2) * node[0] + Math.floor(rank / 2) * label[0] + rank * room;
  /** @param {Slot} slot */
  const length = ({ rank }) => (rank % 2 ? label : node)[0];

  /** @param {Slot} slot */
  function box(slot) {
    const [left, top] = xy(start(slot), slot.across - slot.size / 2), [w, h] = xy(length(slot), slot.size);
    return `left:${left}px;top:${top}px;width:${w}px;height:${h}px`;
  }

  /** Straight through each rank, and curved between them. @param {Slot[]} path */
  function wire(path) {
    const end = path[path.length - 1], base = start(end) - ARROW;
    const steps = path.slice(1).map((slot, i) => {
      const from = start(path[i]) + length(path[i]), to = slot === end ? base : start(slot), half = (from + to) / 2;
      return `${xy(from, path[i].across)}C${xy(half, path[i].across)} ${xy(half, slot.across)} ${xy(to, slot.across)}`;
    });
    const head = [xy(base, end.across - 4), xy(start(end), end.across), xy(base, end.across + 4)];
    return { line: `M${steps.join("L")}`, head: `M${head.join("L")}Z` };
  }

  return {
    size: xy(solid + (ranks - 1) * room, breadth),
    nodes: nodes.map(box),
    labels: paths.map((path) => box(path[1])),
    wires: paths.map(wire),
  };
}

/** @type {{shape: string, places: ReturnType<typeof arrange>} | undefined} */
let arranged;

/** @param {Pipeline} pipeline @param {number} width */
function placesOf(pipeline, width) {
  const shape = JSON.stringify([width, pipeline.stages, pipeline.edges], ["name", "from", "to"]);
  if (arranged?.shape !== shape) arranged = { shape, places: arrange(pipeline, width) };
  return arranged.places;
}

/** @param {Edge} edge */
const toneOf = (edge) => (edge.pressure >= PRESSED ? "pressed" : edge.rate > 0 ? "flowing" : "still");

/** @param {Edge} edge @param {string} style */
function edgeLabel(edge, style) {
  const from = edge.port ? `${edge.from}.${edge.port}` : edge.from;
  const title = `${from} to ${edge.to}: ${format.rate(edge.rate)}, ${format.count(edge.pending)} pending, ` +
    `back-pressure ${format.percent(edge.pressure)}`;
  return html(`div.edge.${toneOf(edge)}`, { style, title, role: "img", "aria-label": title },
    html("div", {},
      (edge.port || edge.buffer) && html("i", {}, edge.port || "buffer"),
      html("b", {}, format.rate(edge.rate)),
      html("span", {}, `${format.short(edge.pending)} ${edge.buffer ? "fetched" : "pending"}`),
      html("div.meter", { style: `--full:${format.percent(edge.pressure)}` })));
}

/** @param {Pipeline} pipeline @param {Stage} stage @param {boolean} isChosen @param {string} style */
function node(pipeline, stage, isChosen, style) {
  const isBottleneck = stage.name === pipeline.bottleneck, rejected = rejectedBy(stage);
  const href = link({ pipeline: pipeline.name, stage: stage.name });
  const selector = isBottleneck ? "a.node.bottleneck" : isElsewhere(stage) ? "a.node.elsewhere" : "a.node";
  const activity = stage.idle && stage.kind === "source" ? "idle" : `${format.percent(stage.busy)} busy`;
  return html(selector, { href, style, "aria-current": isChosen, title: stage.name },
    html("strong", {}, stage.name),
    html("span", {}, pluginOf(stage)),
    html("small", {},
      html("span", {}, isElsewhere(stage) ? "on other workers" : activity),
      rejected > 0 && html("span.bad", {}, `${format.short(rejected)} rejected`)),
    isBottleneck && html("mark", {}, "bottleneck"));
}

/** @param {Pipeline} pipeline @param {string} chosen the stage on show @param {number} width in pixels */
export function graph(pipeline, chosen, width) {
  const { size: [w, h], nodes, labels, wires } = placesOf(pipeline, width);
  const scale = Math.max(LEAST_SCALE, Math.min(1, width / w));
  return html("div.sheet", { style: `width:${Math.floor(w * scale)}px;height:${Math.ceil(h * scale)}px` },
    html("div", { style: `width:${w}px;height:${h}px;transform:scale(${scale})` },
      svg("svg", { width: w, height: h, "aria-hidden": true }, pipeline.edges.map((edge, i) =>
        svg(`g.wire.${toneOf(edge)}`, {}, svg("path", { d: wires[i].line }), svg("path.head", { d: wires[i].head })))),
      pipeline.stages.map((stage, i) => node(pipeline, stage, stage.name === chosen, nodes[i])),
      pipeline.edges.map((edge, i) => edgeLabel(edge, labels[i]))));
}
