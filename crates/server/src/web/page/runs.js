// A job's runs: charts of the backups, and a table in which a run opens to show what failed.

/** @import { Asked, Counters, FailedPath, Run } from "./api.js" */
import { element, plain } from "./dom.js";
import { TONES } from "./health.js";
import { bytes, capital, count, duration, moment, number } from "./words.js";

const BARS = 60;
const FEWEST_BARS = 20;
/** @type {(keyof Counters)[]} */
const COUNTERS = ["copied", "appended", "updated", "unchanged", "deleted", "vanished", "failed"];

/** @param {Run[]} runs Newest first. */
export function charts(runs) {
  const backups = runs.filter((run) => run.task === "backup" && run.verdict !== "running").slice(0, BARS);
  return [
    chart("Duration of backups", backups, (run) => run.seconds, duration),
    chart("Bytes copied", backups, (run) => run.counters.bytes, bytes),
  ];
}

/**
 * @param {string} title
 * @param {Run[]} runs Newest first.
 * @param {(run: Run) => number} measure
 * @param {(amount: number) => string} word
 */
function chart(title, runs, measure, word) {
  const [newest, oldest] = [runs[0], runs.at(-1)];
  if (!newest || !oldest) return null;
  const most = Math.max(...runs.map(measure));
  const step = 100 / Math.max(runs.length, FEWEST_BARS);
  const bars = runs.map((run, index) => {
    // A run that failed at once must still be seen.
    const height = Math.max(3, (100 * measure(run)) / (most || 1));
    const across = { x: `${100 - (index + 0.9) * step}%`, width: `${0.8 * step}%` };
    return element(
      "g",
      { "data-bar": run.id },
      plain("title", `${moment(run.began)}, ${run.verdict}: ${word(measure(run))}`),
      element("rect.column", { ...across, height: "100%" }),
      element(`rect.bar.${TONES[run.verdict]}`, { ...across, y: `${100 - height}%`, height: `${height}%` }),
    );
  });
  return plain(
    "figure",
    plain("figcaption.ends", plain("h3", title), plain("span", `last ${word(measure(newest))}, most ${word(most)}`)),
    element("svg.chart", { role: "img", "aria-label": title }, bars),
    plain("div.ends", plain("span", `${count(runs.length, "run")} since ${moment(oldest.began)}`), "newest"),
  );
}

/**
 * @param {Run[]} runs Newest first.
 * @param {number} most
 * @param {Map<number, Asked<FailedPath[]>>} opened
 */
export function runTable(runs, most, opened) {
  if (runs.length === 0) return plain("p.faint", "The history has no run of this job.");
  const amounts = ["took", "bytes", ...COUNTERS].map((name) => plain("th.number", capital(name)));
  const head = plain("tr", plain("th", "Began"), plain("th", "Task"), plain("th", "Result"), amounts);
  const rows = runs.slice(0, most).map((run) => runRows(run, opened.get(run.id ?? Number.NaN)));
  return [
    plain("table.runs", plain("thead", head), rows),
    runs.length > most && element("button", { "data-all-runs": true }, `Show all ${number(runs.length)} runs`),
  ];
}

/**
 * @param {Run} run
 * @param {Asked<FailedPath[]> | undefined} paths Only if the run is open.
 */
function runRows(run, paths) {
  /** @type {(label: string, text: string, tone?: string) => Element} */
  const cell = (label, text, tone = "") => element(`td.number.${tone}`, { "data-label": label }, text);
  const counters = COUNTERS.map((name) => {
    const amount = run.counters[name];
    return cell(name, number(amount), amount === 0 ? "zero" : name === "failed" ? "bad" : "");
  });
  const opener = { "data-run": run.id, "aria-expanded": String(paths !== undefined) };
  return element(
    "tbody",
    { "data-key": run.id, id: `run-${run.id}` },
    plain(
      "tr",
      plain("td", element("button.opener", opener, moment(run.began))),
      plain("td", run.task),
      plain(`td.${TONES[run.verdict]}`, run.verdict),
      run.verdict === "running"
        ? element("td", { colspan: 2 + COUNTERS.length })
        : [cell("took", duration(run.seconds)), cell("bytes", bytes(run.counters.bytes)), ...counters],
    ),
    paths && plain("tr", element("td.detail", { colspan: 5 + COUNTERS.length }, detail(run, paths))),
  );
}

/**
 * @param {Run} run
 * @param {Asked<FailedPath[]>} paths
 */
function detail(run, { value: paths = [], error }) {
  const lines = [
    run.error !== null && plain("p.bad", plain("bdi", run.error)),
    run.point !== null && plain("p", "Point ", plain("code", run.point)),
    ...run.notes.map((note) => plain("p", plain("bdi", note))),
    error !== undefined && plain("p.warn", "The failed paths could not be read: ", plain("bdi", error)),
    paths.length > 0 &&
      plain(
        "ul.paths",
        paths.map((it) => plain("li", plain("code", it.path), plain("bdi.faint", it.error))),
      ),
    paths.length > 0 &&
      run.counters.failed > paths.length &&
      plain("p.faint", `These are the first ${paths.length} of ${count(run.counters.failed, "failed path")}.`),
  ];
  return lines.some(Boolean) ? lines : plain("p.faint", "There is nothing more to tell.");
}
