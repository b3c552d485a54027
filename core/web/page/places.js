// A plot of each key's track, with a ring where the geo trigger fired. North is up.

import { heading, html, nothing, svg } from "./dom.js";
import * as format from "./format.js";

/** @import {Place} from "./api.js" */

const METERS_PER_DEGREE = 111195;
const LEAST_SPAN = 200; // metres
const MARGIN = 24; // pixels
const LETTER_WIDTH = 6.5; // pixels, about
const HUES = 6; // as in figures.css
const MOST_NAMED = 8;

/**
 * The middle and the length of a range that holds the values, but for strays such as a GPS fix at 0, 0.
 * @param {number[]} values
 */
function range(values) {
  const sorted = Float64Array.from(values).sort(), few = Math.floor(sorted.length / 20);
  const low = sorted[few], high = sorted[sorted.length - 1 - few], slack = 3 * (high - low);
  const near = sorted.filter((value) => value >= low - slack && value <= high + slack);
  return { middle: (near[0] + near[near.length - 1]) / 2, length: near[near.length - 1] - near[0] };
}

/** @param {Place[]} places @param {number} width @param {number} height */
function projection(places, width, height) {
  // Measured from one of the places, so that a track may cross the date line.
  const east = (/** @type {Place} */ place) => ((place.lon - places[0].lon + 540) % 360) - 180;
  const lat = range(places.map((place) => place.lat)), lon = range(places.map(east));
  const perLon = METERS_PER_DEGREE * Math.cos((lat.middle * Math.PI) / 180);
  const metersPerPixel = Math.max(lon.length * perLon / (width - 2 * MARGIN),
    Math.max(lat.length * METERS_PER_DEGREE, LEAST_SPAN) / (height - 2 * MARGIN));
  /** @param {Place} place */
  const xy = (place) => [
    width / 2 + ((east(place) - lon.middle) * perLon) / metersPerPixel,
    height / 2 - ((place.lat - lat.middle) * METERS_PER_DEGREE) / metersPerPixel,
  ].map((pixels) => Math.round(pixels * 10) / 10);
  return { xy, metersPerPixel };
}

/** Each key's places in the order of their time. @param {Place[]} places */
function tracksOf(places) {
  /** @type {Map<string, Place[]>} */
  const tracks = new Map();
  for (const place of places) if (!tracks.get(place.key)?.push(place)) tracks.set(place.key, [place]);
  return [...tracks.keys()].sort().map((key) =>
    (tracks.get(key) ?? []).sort((a, b) => Number(a.time > b.time) - Number(a.time < b.time)));
}

/** @param {number} metersPerPixel @param {number} height */
function scaleBar(metersPerPixel, height) {
  const most = 90 * metersPerPixel, unit = 10 ** Math.floor(Math.log10(most));
  const meters = unit * ([5, 2].find((step) => step * unit <= most) ?? 1);
  return svg("g.scale", { transform: `translate(12 ${height - 10})` },
    svg("path", { d: `M0 -4v4h${Math.round(meters / metersPerPixel)}v-4` }),
    svg("text", { x: 5, y: -5 }, meters < 1000 ? `${meters} m` : `${format.count(meters / 1000)} km`));
}

/**
 * Writes each place's key beside it, unless an earlier one is in the way.
 * @param {Place[]} places @param {(place: Place) => number[]} xy @param {number} width
 */
function names(places, xy, width) {
  /** @type {{left: number, right: number, y: number}[]} */
  const taken = [];
  return places.map((place) => {
    const [x, y] = xy(place), length = place.key.length * LETTER_WIDTH;
    const left = x + 8 + length < width ? x + 8 : Math.max(4, x - 8 - length), right = left + length;
    if (taken.some((box) => box.left < right && left < box.right && Math.abs(box.y - y) < 2 * LETTER_WIDTH))
      return null;
    taken.push({ left, right, y });
    return svg("text", { x: left, y: y - 7 }, place.key);
  });
}

/** @param {Place[]} all @param {string | undefined} chosen @param {number} width */
function plot(all, chosen, width) {
  const height = Math.round(Math.min(360, width * 0.72)), { xy, metersPerPixel } = projection(all, width, height);
  const places = all.filter((place) => xy(place).every((at, i) => at >= 0 && at <= [width, height][i]));
  const tracks = tracksOf(places), last = (/** @type {Place[]} */ track) => track[track.length - 1];
  const dots = (/** @type {Place[]} */ some) => some.map((place) => `M${xy(place)}h0`).join("");
  /** One path for many tracks keeps a fleet cheap to draw. @param {Place[][]} some @param {string} look */
  const layer = (some, look) => {
    const fired = dots(some.flat().filter((place) => place.fired));
    return svg(`g.${look}`, {},
      svg("path.track", { d: some.map((track) => `M${track.map(xy).join("L")}h0`).join("") }),
      svg("path.fired", { d: fired }), svg("path.hole", { d: fired }), svg("path.now", { d: dots(some.map(last)) }));
  };
  const named = tracks.map(last).filter(({ key }) => tracks.length <= MOST_NAMED || key === chosen)
    .sort((a, b) => Number(b.key === chosen) - Number(a.key === chosen));
  const label = `Tracks of ${format.plural(tracks.length, "key")}`;
  return svg("svg.map", { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": label },
    Array.from({ length: HUES }, (_, hue) => layer(tracks.filter((_, i) => i % HUES === hue), `hue${hue}`)),
    names(named, xy, width), scaleBar(metersPerPixel, height));
}

/** @param {Place[]} places @param {string | undefined} chosen the key on show @param {number} width in pixels */
export const placesPanel = (places, chosen, width) => [
  heading("Tracks", html("span.mark.now", {}, "latest"), html("span.mark.fired", {}, "geo trigger fired")),
  places.length ? plot(places, chosen, width) : nothing("No position has come yet."),
];
