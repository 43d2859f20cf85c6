// A job's restore points: a timeline, a list, and the command that restores the chosen one.

/** @import { Job, Point } from "./api.js" */
import { element, plain } from "./dom.js";
import { bytes, count, moment, secondsOf, span } from "./words.js";

/** Where points crowd, the timeline has one mark of each kind in each of this many places. */
const PLACES = 400;

/**
 * @param {Point[]} points Oldest first.
 * @param {string | undefined} chosen
 * @param {Job} job
 * @param {number} now
 */
export function timeline(points, chosen, job, now) {
  if (!points[0]) return null;
  const first = Math.min(secondsOf(points[0].time), now - 1);
  /** @type {(time: number) => number} */
  const share = (time) => Math.min(1, Math.max(0, (time - first) / (now - first)));
  /** @type {Map<string, Element>} */
  const marks = new Map();
  for (const point of [...points.filter((it) => it.name !== chosen), ...points.filter((it) => it.name === chosen)]) {
    const place = Math.round(share(secondsOf(point.time)) * PLACES);
    const isChosen = point.name === chosen;
    const [y, height] = isChosen ? [2, 40] : [12, 20];
    const attributes = { "data-point": point.name, x: `${(100 * place) / PLACES}%`, y, width: 6, height, rx: 2 };
    const mark = element(
      `rect.mark.${isChosen ? "chosen" : tone(point)}`,
      attributes,
      plain("title", `${moment(point.time)}, ${point.state}`),
    );
    marks.set(`${place} ${tone(point)} ${isChosen}`, mark);
  }
  const safe = job.point ? share(secondsOf(job.point.time)) : 0;
  const exposed = { x: `${100 * safe}%`, width: `${100 * (1 - safe)}%`, y: 16, height: 12 };
  return [
    element(
      "svg.timeline",
      { role: "img", "aria-label": "When the restore points were taken" },
      element("line", { x1: 0, x2: "100%", y1: 22, y2: 22 }),
      element(`rect.exposed.${job.objective === "missed" ? "bad" : "idle"}`, exposed, plain("title", "In no point")),
      [...marks.values()],
    ),
    plain(
      "div.ends",
      plain("span", moment(points[0].time)),
      plain("span", `${count(points.length, "point")} in ${span(now - first)}`),
      plain("span", "now"),
    ),
  ];
}

/**
 * @param {Point[]} points Oldest first.
 * @param {string | undefined} chosen
 */
export function pointList(points, chosen) {
  const rows = points.map((point) =>
    element(
      "button",
      { "data-key": point.name, "data-point": point.name, "aria-pressed": String(point.name === chosen) },
      plain("span", moment(point.time)),
      plain(`span.${tone(point)}`, point.state, point.pinned !== null && ", pinned"),
      plain("span.faint", size(point)),
    ),
  );
  return rows.length > 0 && plain("div.choices", rows.reverse());
}

/**
 * @param {Point} point
 * @param {Job} job
 */
export function restoreCommand(point, job) {
  const isOlder = job.point && secondsOf(job.point.time) > secondsOf(point.time);
  return [
    plain("h3", `To restore the point of ${moment(point.time)}`),
    element("pre", { id: "command", "data-key": "command" }, point.restore),
    element(
      "p",
      { "data-key": "copy" },
      element("button", { "data-copy": "command" }, "Copy"),
      plain("span.faint", " It restores beside the source; change --to for another place."),
    ),
    !point.is_complete && plain("p.warn", `This point is ${point.state}: it may lack files.`),
    isOlder && plain("p.warn", "There is a newer complete point."),
    point.pinned !== null && plain("p", "Pinned: ", plain("bdi", point.pinned)),
  ];
}

/** @param {Point} point */
function tone(point) {
  return point.is_complete ? "good" : "warn";
}

/** @param {Point} point */
function size({ files, bytes: amount }) {
  return [files !== null && count(files, "file"), amount !== null && bytes(amount)].filter(Boolean).join(", ");
}
