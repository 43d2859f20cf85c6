// What is wrong with a job, what it would lose and what it is doing, as both views tell it.

/** @import { Job, Run, Running, Task, Verdict } from "./api.js" */
import { element, plain } from "./dom.js";
import { bytes, capital, count, duration, moment, number, roughSpan, secondsOf, span } from "./words.js";

/**
 * @typedef {"bad" | "warn" | "idle" | "good"} Tone
 * @typedef {{ tone: Tone, label: string, detail?: string }} Trouble
 */

/** @type {Record<Verdict, Tone>} */
export const TONES = { running: "idle", done: "good", incomplete: "warn", failed: "bad", interrupted: "idle" };

/** @param {Run} run */
export function hasFailed(run) {
  return run.verdict === "failed" || run.verdict === "incomplete";
}

/**
 * The worst comes first. One is "bad" if data may be lost as things stand, and "warn" if it may come to that.
 * @param {Job} job
 * @param {number} now
 */
export function troubles(job, now) {
  const { point, objective, target_error: silence, waiting, following } = job;
  /** @type {Trouble[]} */
  const found = [];
  /** @type {(tone: Tone, label: string, detail?: string) => void} */
  const add = (tone, label, detail) => found.push({ tone, label, detail });
  /** @type {(task: Task, tone: Tone) => void} */
  const addFailure = (task, tone) => {
    const run = job.last[task];
    const how = run?.verdict === "failed" ? "failed" : "was incomplete";
    const label = run?.verdict === "failed" ? `${capital(task)} failed` : "Incomplete";
    if (run && hasFailed(run)) add(tone, label, `The last ${task} ${how}: ${run.error}`);
  };
  if (!point && objective !== "unconfirmed") add("bad", "No point");
  if (point && objective === "missed") add("bad", "RPO missed");
  if (job.alarm !== null) add("bad", "Mass change", capital(job.alarm));
  if (job.peril !== null) add("bad", "Expiring", capital(job.peril));
  addFailure("drill", "bad");
  addFailure("backup", "warn");
  if (silence !== null) add("warn", "Unconfirmed", `The target does not confirm its points: ${silence}`);
  if (point && objective === "unconfirmed" && secondsOf(point.time) > now) {
    add("warn", "Unconfirmed", "The newest point is from the future; check the clocks of this host and the source.");
  }
  if (objective === "unconfirmed") add("warn", "Unconfirmed");
  if (following?.error) add("warn", "Replication stopped", `Replication has stopped: ${following.error}`);
  if (following?.failed) add("warn", "Mirror lacking", `Replication cannot copy ${count(following.failed, "path")}.`);
  if (waiting && now >= secondsOf(waiting.deadline)) {
    const cause = waiting.error === null ? "" : `: ${waiting.error}`;
    add("warn", "Data late", `${waiting.path} was due by ${moment(waiting.deadline)}${cause}`);
  }
  if (job.is_overrunning) add("warn", "Overrunning", "Its backups keep outlasting their interval.");
  addFailure("prune", "warn");
  if (job.is_paused) add("idle", "Paused");
  if (following?.fallback) add("good", "OK", `Replication goes by snapshot diffs: ${following.fallback}`);
  return found;
}

/**
 * @param {Job} job
 * @param {number} now
 * @returns {Trouble}
 */
export function standing(job, now) {
  return troubles(job, now)[0] ?? { tone: "good", label: "OK" };
}

/**
 * @param {Job} job
 * @param {number} now
 */
export function needsAttention(job, now) {
  return ["bad", "warn"].includes(standing(job, now).tone);
}

/**
 * The age of the newest complete point, against the objective.
 * @param {Job} job
 * @param {number} now
 */
export function exposure({ age_seconds: age, rpo_seconds: rpo, objective, target_error, following }, now) {
  const tone = { none: "", met: "good", missed: "bad", unconfirmed: "warn" }[objective];
  const isSure = target_error === null && objective !== "unconfirmed";
  const lag = following?.caught_up_to && duration(Math.max(0, now - secondsOf(following.caught_up_to)));
  return [
    age === null
      ? plain("strong.bad", isSure ? "everything" : "perhaps everything")
      : plain(`strong.${tone}`, span(age)),
    plain("span.faint", rpo === null ? " · no\u00a0RPO" : ` · RPO\u00a0${span(rpo)}`),
    age !== null && rpo !== null && gauge(age / rpo, tone),
    lag && plain("div.faint", `target ${lag} behind`),
  ];
}

/**
 * @param {Job} job
 * @param {Task} task
 * @param {number} now
 */
export function lastRun(job, task, now) {
  const run = job.last[task];
  if (!run) return [plain("span.faint", "none")];
  const ago = roughSpan(now - secondsOf(run.began) - run.seconds);
  return [
    plain(`span.${TONES[run.verdict]}`, run.verdict),
    element("span.faint", { title: `Began ${moment(run.began)}` }, ` ${ago}\u00a0ago`),
    plain("div.faint", `${bytes(run.counters.bytes)} in ${duration(run.seconds)}`),
  ];
}

/**
 * @param {Job} job
 * @param {number} now
 */
export function activity({ running, is_paused, waiting, next, trigger }, now) {
  if (running.length > 0) return running.map((it) => progress(it, now));
  if (is_paused) return [plain("span.idle", "paused")];
  if (waiting) return ["waits for data", plain("div.brief.faint", plain("bdi", waiting.path))];
  const wait = next.backup === undefined ? undefined : secondsOf(next.backup) - now;
  if (wait !== undefined && wait <= 0) return [`due for ${span(-wait)}`, plain("div.faint", "waits for its turn")];
  return [wait !== undefined && `in ${span(wait)}`, plain("div.brief.faint", plain("bdi", trigger))];
}

/**
 * @param {Running} running
 * @param {number} now
 */
function progress({ task, began, is_listed, files_done, files_planned, bytes_done, bytes_planned, failed }, now) {
  const share = bytes_planned > 0 ? bytes_done / bytes_planned : files_done / (files_planned || 1);
  const more = is_listed ? "" : "+";
  return plain(
    "div.progress",
    plain("strong", task, is_listed && files_planned > 0 && ` ${Math.floor(100 * Math.min(share, 1))}%`),
    plain("span.faint", ` for\u00a0${roughSpan(now - secondsOf(began))}`),
    failed > 0 && plain("span.bad", ` ${number(failed)}\u00a0failed`),
    gauge(share, ""),
    files_planned > 0 && plain("div.faint", `${bytes(bytes_done)} of ${bytes(bytes_planned)}${more}`),
    files_planned > 0 && plain("div.faint", `${number(files_done)} of ${count(files_planned, "file")}${more}`),
  );
}

/**
 * @param {number} share
 * @param {string} tone
 */
function gauge(share, tone) {
  const width = `${Math.round(100 * Math.min(share || 0, 1))}%`;
  return element(`svg.gauge.${tone}`, { "aria-hidden": "true" }, element("rect", { width, height: "100%" }));
}
