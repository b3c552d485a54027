// Figures in words and digits. Times are UTC, as weir writes them everywhere else.

const NONE = "–";
const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const compact = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });

/** @param {number} n */
export const count = (n) => whole.format(n);

/** At most five characters. @param {number} n */
export const short = (n) => compact.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n)).replace("K", "k");

/** @param {number} n */
export const rate = (n) => `${short(n)}/s`;

/** @param {number} fraction */
export const percent = (fraction) => `${Math.round(fraction * 100)}%`;

/** @param {number} n @param {string} noun */
export const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

/**
 * In the greatest unit that the value fills.
 * @param {number} value @param {[number, string][]} units from the least
 */
function measure(value, units) {
  const [size, name] = units.findLast(([size]) => Math.abs(value) >= size * 0.9995) ?? units[0];
  return `${rough.format(value / size)} ${name}`;
}

/** @param {number} n */
export const bytes = (n) => measure(n, [[1, "B"], [1e3, "kB"], [1e6, "MB"], [1e9, "GB"], [1e12, "TB"]]);

/** @param {number?} seconds */
export function duration(seconds) {
  if (!seconds) return seconds === null ? NONE : "0 s";
  return measure(seconds, [[1e-6, "µs"], [1e-3, "ms"], [1, "s"], [60, "min"], [3600, "h"], [86400, "d"]]);
}

/** The time of day, behind the date unless that is today. @param {string?} time */
export function moment(time) {
  if (!time) return NONE;
  const [date, clock] = time.split("T");
  return (new Date().toISOString().startsWith(date) ? "" : `${date} `) + clock.slice(0, 8);
}

/** How a watermark stands to the clock. @param {number} seconds */
export const lag = (seconds) => `${duration(Math.abs(seconds))} ${seconds < 0 ? "ahead" : "behind"}`;
