// One job: how it stands, its points and its runs.

/** @import { FailedPath, Job, Overview, Point, Run } from "./api.js" */
import { Asked } from "./api.js";
import { element, part, plain, show } from "./dom.js";
import { activity, exposure, hasFailed, lastRun, standing, troubles } from "./health.js";
import { pointList, restoreCommand, timeline } from "./points.js";
import { charts, runTable } from "./runs.js";
import { moment, secondsOf } from "./words.js";

const FIRST_RUNS = 15;

export class JobView {
  #name;
  #redraw;
  #closed = new AbortController();
  /** @type {Asked<Point[]>} */
  #points;
  /** @type {Asked<Run[]>} */
  #runs;
  /** The runs that are open. @type {Map<number, Asked<FailedPath[]>>} */
  #opened = new Map();
  /** It stays when a newer point comes, so that the command does not change under someone's cursor. */
  #chosen = /** @type {string | undefined} */ (undefined);
  #mostRuns = FIRST_RUNS;
  #isNew = true;

  /**
   * @param {string} name
   * @param {() => void} redraw
   */
  constructor(name, redraw) {
    this.#name = name;
    this.#redraw = redraw;
    this.#points = new Asked("points", { job: name }, this.#closed.signal, redraw);
    this.#runs = new Asked("runs", { job: name }, this.#closed.signal, redraw);
  }

  close() {
    this.#closed.abort();
  }

  /** @param {string} point */
  choose(point) {
    this.#chosen = point;
    this.#redraw();
  }

  /** @param {number} run */
  toggle(run) {
    if (!this.#opened.delete(run)) this.#open(run);
    this.#redraw();
  }

  /** @param {number} run */
  reveal(run) {
    this.#open(run);
    this.#mostRuns = Math.max(this.#mostRuns, 1 + (this.#runs.value ?? []).findIndex((it) => it.id === run));
    this.#redraw();
    document.getElementById(`run-${run}`)?.scrollIntoView({ block: "center" });
  }

  showAllRuns() {
    this.#mostRuns = Number.POSITIVE_INFINITY;
    this.#redraw();
  }

  /** @param {Overview} overview */
  draw(overview) {
    const job = overview.jobs.find((it) => it.name === this.#name);
    part("history").hidden = !job;
    if (!job) return show("standing", plain("p.notice.warn", "There is no job named ", plain("bdi", this.#name), "."));
    const now = secondsOf(overview.now);
    this.#drawPoints(job, now);
    show("standing", summary(doubted(job, this.#points), now));
    this.#drawRuns(job);
  }

  /** @param {number} run */
  #open(run) {
    this.#opened.set(run, new Asked("failed-paths", { run: String(run) }, this.#closed.signal, this.#redraw));
  }

  /**
   * @param {Job} job
   * @param {number} now
   */
  #drawPoints(job, now) {
    this.#points.refresh([job.target, job.point?.name, job.last.backup?.point, job.last.prune?.began]);
    const { value: listed, error } = this.#points;
    const points = listed ?? (job.point ? [job.point] : []);
    this.#chosen ??= (job.point ?? points.at(-1))?.name;
    const chosen = [...points, job.point].find((it) => it?.name === this.#chosen);
    show(
      "timeline",
      error !== undefined &&
        plain("p.warn", "The target did not list its points, so only those known before are here."),
      error === undefined && !listed && plain("p.faint", "Asking the target for its points…"),
      listed?.length === 0 && plain("p.bad", "The target has no restore point."),
      listed && timeline(points, this.#chosen, job, now),
    );
    show("points", pointList(points, this.#chosen));
    const gone = points.length > 0 && plain("p.warn", "The point that was chosen is gone; choose another.");
    show("restore", chosen ? restoreCommand(chosen, job) : gone);
  }

  /** @param {Job} job */
  #drawRuns(job) {
    const last = Object.values(job.last);
    if (this.#isNew) for (const { id } of last.filter(hasFailed)) if (id !== null) this.#open(id);
    this.#isNew = false;
    this.#runs.refresh([...last, ...job.running].map((run) => [run.began, "verdict" in run]));
    const { value: runs, error } = this.#runs;
    for (const [id, paths] of this.#opened) paths.refresh(runs?.find((it) => it.id === id)?.verdict);
    show("charts", runs && charts(runs));
    show(
      "runs",
      error !== undefined && plain("p.notice.warn", "The history could not be read: ", plain("bdi", error)),
      runs && runTable(runs, this.#mostRuns, this.#opened),
    );
  }
}

/**
 * The page may find that the target is down, or has lost a point, before the service next looks.
 * @param {Job} job
 * @param {Asked<Point[]>} points
 * @returns {Job}
 */
function doubted(job, points) {
  const known = job.point && secondsOf(job.point.time);
  const isGone = known && points.current?.every((it) => !it.is_complete || secondsOf(it.time) < known);
  const error = isGone ? "the newest one is no longer there" : points.error;
  if (error === undefined) return job;
  return { ...job, target_error: error, objective: job.objective === "met" ? "unconfirmed" : job.objective };
}

/**
 * @param {Job} job
 * @param {number} now
 */
function summary(job, now) {
  const { tone, label } = standing(job, now);
  /** @type {(name: string, ...content: import("./dom.js").Children) => Element} */
  const fact = (name, ...content) => plain("div", plain("dt", name), plain("dd", ...content));
  const notices = troubles(job, now).map((it) => it.detail && plain(`p.notice.${it.tone}`, plain("bdi", it.detail)));
  return [
    plain("h1", plain("bdi", job.name), " ", plain(`span.badge.${tone}`, label)),
    plain("p.route", plain("code", job.source), " → ", plain("code", job.target)),
    element("div", { "data-key": "notices" }, notices),
    plain(
      "dl",
      fact("Would lose", exposure(job, now), job.point && plain("div.faint", `since ${moment(job.point.time)}`)),
      fact("Last backup", lastRun(job, "backup", now)),
      fact("Last drill", lastRun(job, "drill", now)),
      fact("Now or next", activity(job, now)),
      fact("Trigger", plain("bdi", job.trigger)),
    ),
  ];
}
