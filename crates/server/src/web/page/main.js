// Asks the service how it stands, again and again, and draws the view that the address names.

/** @import { Overview } from "./api.js" */
import { ask, reason } from "./api.js";
import { onClick, part, plain, show } from "./dom.js";
import { needsAttention } from "./health.js";
import { drawIngests, isTroubled } from "./ingests.js";
import { JobView } from "./job.js";
import { drawJobs, filterBy } from "./jobs.js";
import { bytes, moment, secondsOf, span, ZONE } from "./words.js";

const PATIENCE_MS = 8000;
const HIDDEN_PAUSE_MS = 30000;

/** @type {Overview | undefined} */
let overview;
/** @type {JobView | undefined} */
let view;
/** Why the last question had no answer. @type {string | undefined} */
let loss;
let heardAt = Date.now();
let wake = () => {};

function draw() {
  drawContact();
  if (!overview) return;
  const { now, jobs, ingests, bandwidth, configuration_error: refusal } = overview;
  const limit = bandwidth !== null && `Bandwidth limit ${bytes(bandwidth)}/s · `;
  show("clock", limit, `As of ${moment(now)}, ${ZONE}`);
  const refused = "The configuration file was refused, and the old one still runs: ";
  show("service", refusal !== null && plain("p.notice.warn", refused, plain("bdi", refusal)));
  part("overview").hidden = view !== undefined;
  part("job").hidden = view === undefined;
  if (view) view.draw(overview);
  else drawJobs(jobs, secondsOf(now));
  drawIngests(ingests);
  for (const id of ["loss", "tools"]) part(id).hidden = jobs.length === 0 && ingests.length > 0;
}

function drawContact() {
  const now = secondsOf(overview?.now ?? "");
  const troubled =
    overview &&
    overview.jobs.filter((job) => needsAttention(job, now)).length + overview.ingests.filter(isTroubled).length;
  document.title = `${loss ? "No contact · " : troubled ? `(${troubled}) ` : ""}howdah`;
  document.body.classList.toggle("stale", loss !== undefined);
  if (loss === undefined) return show("contact");
  show(
    "contact",
    plain("strong", `No contact with howdah for ${span((Date.now() - heardAt) / 1000)}. `),
    `Backups may have stopped${overview ? ", and all that is below is out of date" : ""}. Still trying: `,
    plain("bdi", loss),
  );
}

function navigate() {
  const name = new URLSearchParams(location.hash.slice(1)).get("job");
  view?.close();
  view = name === null ? undefined : new JobView(name, draw);
  draw();
  scrollTo(0, 0);
}

async function watch() {
  for (;;) {
    try {
      overview = /** @type {Overview} */ (await ask("status", {}, AbortSignal.timeout(PATIENCE_MS)));
      loss = undefined;
      heardAt = Date.now();
    } catch (error) {
      loss = reason(error);
    }
    draw();
    // An answer costs the service in proportion to its jobs.
    const pause = document.hidden ? HIDDEN_PAUSE_MS : Math.max(1000, 10 * (overview?.jobs.length ?? 0));
    await new Promise((resolve) => {
      wake = () => resolve(undefined);
      setTimeout(wake, pause);
    });
  }
}

/**
 * @param {string} id
 * @param {Element} button
 */
function copy(id, button) {
  getSelection()?.selectAllChildren(part(id));
  // The newer `navigator.clipboard` is absent on plain HTTP beyond loopback.
  button.textContent = document.execCommand("copy") ? "Copied" : "Selected";
}

onClick("data-copy", copy);
onClick("data-filter", (name) => {
  filterBy(name);
  draw();
});
onClick("data-point", (name) => view?.choose(name));
onClick("data-run", (id) => view?.toggle(Number(id)));
onClick("data-bar", (id) => view?.reveal(Number(id)));
onClick("data-all-runs", () => view?.showAllRuns());
part("search").addEventListener("input", draw);
addEventListener("hashchange", navigate);
document.addEventListener("visibilitychange", () => wake());
navigate();
// If drawing fails, the page must not go on looking current.
watch().catch((error) => show("contact", `This page has stopped, and is out of date; reload it. ${reason(error)}`));
