// Small charts. They are drawn in a square of 100 that stretches to fit, with their text outside it.

import { html, svg } from "./dom.js";

/**
 * @typedef {{time: number, value: number?}} Point in seconds
 * @typedef {{name: string, tone: string, points: Point[]}} Series
 */

const LEAST_SPAN = 30; // seconds across a chart
const LONGEST_STEP = 5; // seconds between points that are still joined

/** @param {Element[]} shapes */
const square = (shapes) =>
  svg("svg", { viewBox: "0 0 100 100", preserveAspectRatio: "none", "aria-hidden": true }, shapes);

/** A round number a little above the value. @param {number} value */
function ceiling(value) {
  const unit = 10 ** Math.floor(Math.log10(value));
  return value > 0 ? unit * ([2, 3, 5, 8, 10].find((step) => step * unit > value * 1.2) ?? 15) : 1;
}

/** @param {Series[]} series */
function extent(series) {
  const points = series.flatMap((one) => one.points), times = points.map((point) => point.time);
  const end = Math.max(0, ...times);
  return {
    end,
    span: Math.max(LEAST_SPAN, end - Math.min(end, ...times)),
    top: ceiling(Math.max(0, ...points.map((point) => point.value ?? 0))),
  };
}

/** The stretches in which a value was measured. @param {Point[]} points */
function stretches(points) {
  /** @type {{time: number, value: number}[][]} */
  const found = [];
  points.forEach(({ time, value }, i) => {
    if (value === null) return;
    if (i === 0 || points[i - 1].value === null || time - points[i - 1].time > LONGEST_STEP) found.push([]);
    found[found.length - 1].push({ time, value });
  });
  return found;
}

/** @param {Series[]} series */
function curves(series) {
  const { end, span, top } = extent(series);
  return square(series.map(({ tone, points }) => {
    let line = "", area = "";
    for (const stretch of stretches(points)) {
      const xs = stretch.map(({ time }) => (100 - (100 * (end - time)) / span).toFixed(2));
      const path = stretch.map(({ value }, i) => `${xs[i]} ${(100 - (100 * value) / top).toFixed(1)}`).join("L");
      line += `M${path}h0`;
      area += `M${xs[0]} 100L${path}V100Z`;
    }
    return svg(`g.${tone}`, {}, svg("path.area", { d: area }), svg("path.line", { d: line }));
  }));
}

/** @param {Point[]} points @param {string} tone */
export const sparkline = (points, tone) => html("div.spark", {}, curves([{ name: "", tone, points }]));

/**
 * @param {{value: number, label: string}[]} items the latest last
 * @param {number} slots
 */
export function bars(items, slots) {
  const top = Math.max(...items.map((item) => item.value)) || 1, width = 100 / slots;
  return html("div.spark.bars", {}, square(items.map(({ value, label }, i) => {
    const height = Math.max(4, (100 * value) / top), x = 100 - (items.length - i) * width;
    return svg("rect", { x, y: 100 - height, width: width * 0.7, height }, svg("title", {}, label));
  })));
}

/** @param {string} title @param {Series[]} series @param {(value: number) => string} print */
export function chart(title, series, print) {
  const { span, top } = extent(series);
  const ago = span < 100 ? `${Math.round(span)} s ago` : `${Math.round(span / 30) / 2} min ago`;
  const legend = series.map(({ name, tone, points }) => {
    const latest = points.at(-1)?.value ?? null;
    return html(`span.legend.${tone}`, {}, name, html("b", {}, latest === null ? "–" : print(latest)));
  });
  return html("figure.chart", {},
    html("figcaption", {}, html("h3", {}, title), legend),
    html("div.plot", {}, html("span", {}, print(top)), curves(series)),
    html("div.axis", {}, html("span", {}, ago), html("span", {}, "now")));
}
