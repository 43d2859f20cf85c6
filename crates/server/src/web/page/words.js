// Amounts and times, as people read them.

const NUMBER = new Intl.NumberFormat("en");
const BYTE_UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

/** The browser's, in which every time is shown. */
export const ZONE = Intl.DateTimeFormat().resolvedOptions().timeZone;

/** @param {number} amount */
export function number(amount) {
  return NUMBER.format(amount);
}

/**
 * @param {number} amount
 * @param {string} noun
 */
export function count(amount, noun) {
  return `${number(amount)} ${noun}${amount === 1 ? "" : "s"}`;
}

/** @param {number} amount */
export function bytes(amount) {
  const power = Math.floor(Math.log2(Math.max(amount, 1)) / 10);
  return `${(amount / 1024 ** power).toFixed(power ? 1 : 0)} ${BYTE_UNITS[power]}`;
}

/**
 * In its two largest units.
 * @param {number} seconds
 */
export function span(seconds) {
  const whole = Math.max(0, Math.floor(seconds));
  /** @type {(size: number, unit: string, smaller: number, smallerUnit: string) => string} */
  const split = (size, unit, smaller, smallerUnit) => {
    const rest = Math.floor((whole % size) / smaller);
    return `${Math.floor(whole / size)}\u00a0${unit}${rest ? ` ${rest}\u00a0${smallerUnit}` : ""}`;
  };
  if (whole >= 2 * 86400) return split(86400, "d", 3600, "h");
  if (whole >= 3600) return split(3600, "h", 60, "min");
  return whole >= 60 ? split(60, "min", 1, "s") : `${whole}\u00a0s`;
}

/**
 * In its largest unit alone.
 * @param {number} seconds
 */
export function roughSpan(seconds) {
  return span(seconds).replace(/ .*/, "");
}

/**
 * Like a span, but finer when it is short.
 * @param {number} seconds
 */
export function duration(seconds) {
  return seconds < 10 ? `${seconds.toFixed(seconds < 1 ? 2 : 1)}\u00a0s` : span(seconds);
}

/** @param {string} time */
export function secondsOf(time) {
  return Date.parse(time) / 1000;
}

/**
 * As in 2027-01-31 23:59:00.
 * @param {string | number} time A number is in milliseconds.
 */
export function moment(time) {
  const date = new Date(time);
  return new Date(date.getTime() - date.getTimezoneOffset() * 60000).toISOString().slice(0, 19).replace("T", " ");
}

/** @param {string} word */
export function capital(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}
