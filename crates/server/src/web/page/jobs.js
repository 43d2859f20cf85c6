// All jobs at a glance, with trouble first.

/** @import { Job } from "./api.js" */
/** @import { Tone } from "./health.js" */
import { element, part, plain, show } from "./dom.js";
import { activity, exposure, lastRun, needsAttention, standing, troubles } from "./health.js";
import { count, number, span } from "./words.js";

/** @type {Record<string, (job: Job, now: number) => boolean>} */
const FILTERS = {
  All: () => true,
  "Need attention": needsAttention,
  Running: (job) => job.running.length > 0,
  Paused: (job) => job.is_paused,
};
const COLUMNS = ["State", "Job", "Would lose", "Last backup", "Last drill", "Now or next"];
/** @type {Tone[]} */
const ORDER = ["bad", "warn", "idle", "good"];
const BY_NAME = new Intl.Collator("en", { numeric: true });

let filter = "All";

/** @param {string} name */
export function filterBy(name) {
  filter = name;
}

/**
 * @param {Job[]} jobs
 * @param {number} now
 */
export function drawJobs(jobs, now) {
  show("loss", loss(jobs, now));
  const buttons = Object.entries(FILTERS).map(([name, passes]) =>
    element(
      "button",
      { "data-filter": name, "aria-pressed": String(name === filter) },
      `${name} `,
      plain("strong", number(jobs.filter((job) => passes(job, now)).length)),
    ),
  );
  show("filters", buttons);
  const sought = /** @type {HTMLInputElement} */ (part("search")).value.trim().toLowerCase();
  const rows = jobs
    .filter((job) => FILTERS[filter]?.(job, now))
    .filter((job) => [job.name, job.source, job.target].some((text) => text.toLowerCase().includes(sought)))
    .map((job) => ({ job, rank: ORDER.indexOf(standing(job, now).tone) }))
    .sort((a, b) => a.rank - b.rank || BY_NAME.compare(a.job.name, b.job.name))
    .map(({ job }) => jobRows(job, now));
  const headings = COLUMNS.map((name) => plain("th", name));
  const table = plain("table.jobs", plain("thead", plain("tr", headings)), rows);
  show("table", rows.length > 0 ? table : jobs.length > 0 && plain("p.faint", "No job matches."));
}

/**
 * The answer to the question that the page is for.
 * @param {Job[]} jobs
 * @param {number} now
 */
function loss(jobs, now) {
  if (jobs.length === 0) return plain("div.verdict.warn", plain("h1", "No job is defined, so nothing is backed up."));
  const bare = jobs.filter((job) => job.point === null);
  const [oldest] = jobs.filter((job) => job.point).sort((a, b) => (b.age_seconds ?? 0) - (a.age_seconds ?? 0));
  const [only] = bare.length === 1 ? bare : [];
  const isSure = bare.every((job) => job.target_error === null && job.objective !== "unconfirmed");
  const tones = jobs.map((job) => standing(job, now).tone);
  /** @type {(test: (job: Job) => boolean, one: string, many: string) => string | false} */
  const tell = (test, one, many) => {
    const amount = jobs.filter(test).length;
    return amount > 0 && `${count(amount, "job")} ${amount === 1 ? one : many}. `;
  };
  return plain(
    `div.verdict.${ORDER.find((tone) => tones.includes(tone))}`,
    plain("p", "If the cluster died now, you would lose"),
    plain(
      "h1",
      bare.length > 0 && [
        isSure ? "everything in " : "perhaps everything in ",
        only ? link(only) : count(bare.length, "job"),
        oldest && ", and ",
      ],
      oldest && [
        `${jobs.length - bare.length > 1 ? "up to " : ""}${span(oldest.age_seconds ?? 0)} of changes (`,
        link(oldest),
        ")",
      ],
    ),
    plain(
      "p",
      tell((job) => job.objective === "missed", "misses its RPO", "miss their RPO"),
      tell((job) => job.objective === "unconfirmed", "is not confirmed by its target", "are not confirmed by a target"),
      tell((job) => job.objective === "met", "meets its RPO", "meet their RPO"),
      tell((job) => job.objective === "none", "has no RPO", "have no RPO"),
    ),
  );
}

/** @param {Job} job */
function link({ name }) {
  return element("a", { href: `#${new URLSearchParams({ job: name })}` }, plain("bdi", name));
}

/**
 * @param {Job} job
 * @param {number} now
 */
function jobRows(job, now) {
  const { tone, label } = standing(job, now);
  const places = { title: `${job.source}\n→ ${job.target}` };
  const cells = [
    plain(`span.badge.${tone}`, label),
    [link(job), element("div.brief.faint", places, plain("bdi", job.source))],
    exposure(job, now),
    lastRun(job, "backup", now),
    lastRun(job, "drill", now),
    activity(job, now),
  ].map((content, index) => element("td", { "data-label": index > 1 && COLUMNS[index] }, content));
  const told = troubles(job, now).flatMap(({ detail }) => (detail ? plain("div.brief", plain("bdi", detail)) : []));
  return element(
    "tbody",
    { "data-key": job.name },
    plain("tr", cells),
    told.length > 0 && plain("tr.troubles", plain("td"), element("td", { colspan: COLUMNS.length - 1 }, told)),
  );
}
