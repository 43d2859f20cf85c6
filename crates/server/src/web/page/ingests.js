// Each ingest's destinations, with how far behind they are.

/** @import { Destination, Ingest } from "./api.js" */
import { element, plain, show } from "./dom.js";
import { bytes, capital, count, span } from "./words.js";

const COLUMNS = ["State", "Destination", "Backlog", "Oldest"];

/** @param {Ingest} ingest */
export function isTroubled(ingest) {
  const fails = ingest.destinations.some(({ error, damage }) => error !== null || damage !== null);
  return fails || !ingest.is_running || ingest.pushback !== null || ingest.spool_error !== null;
}

/** @param {Ingest[]} ingests */
export function drawIngests(ingests) {
  show("ingests", ingests.map(section));
}

/** @param {Ingest} ingest */
function section(ingest) {
  const { name, is_running: runs, error, pushback, spool_error: stuck, diverted } = ingest;
  /** @type {(tone: string, text: string, detail: string | null) => Element} */
  const notice = (tone, text, detail) =>
    plain(`p.notice.${tone}`, text, detail !== null && [": ", plain("bdi", detail)]);
  const headings = COLUMNS.map((heading) => plain("th", heading));
  return element(
    "section",
    { "data-key": name },
    plain("h2", "Ingest ", plain("bdi", name)),
    plain(
      "p.faint",
      `${count(ingest.accepted, "event")} accepted. The log takes ${bytes(ingest.log_bytes)} of ${bytes(ingest.disk_limit)}. `,
      diverted > 0 && `${count(diverted, "event")} went to overflow paths. `,
      ingest.is_in_memory && "Events are acknowledged before they are on disk.",
    ),
    !runs && notice("bad", "It is not running", error),
    pushback !== null && notice("bad", "Senders are held back", pushback),
    stuck !== null && notice("warn", "A file stays in the spool", stuck),
    plain(
      "table.ingest",
      plain("thead", plain("tr", headings)),
      ingest.destinations.map((destination) => rows(destination, runs)),
    ),
  );
}

/**
 * @param {Destination} destination
 * @param {boolean} runs
 */
function rows({ url, events, files, bytes: size, oldest, age_seconds: age, error, damage }, runs) {
  const states = [
    damage !== null && plain("span.badge.bad", "Damage"),
    !runs && plain("span.badge.idle", "Stopped"),
    error !== null && plain("span.badge.warn", "Failing"),
  ];
  const amounts = [events > 0 && count(events, "event"), files > 0 && count(files, "file")].filter(Boolean);
  const cells = [
    states.find(Boolean) || plain("span.badge.good", "OK"),
    plain("bdi", url),
    amounts.length > 0 ? `${amounts.join(" and ")}, ${bytes(size)}` : "none",
    oldest === null ? "–" : span(age),
  ].map((content, index) => element("td", { "data-label": index > 1 && COLUMNS[index] }, content));
  const details = [damage && capital(damage.text), error].flatMap((text) =>
    text ? plain("div.brief", plain("bdi", text)) : [],
  );
  return element(
    "tbody",
    { "data-key": url },
    plain("tr", cells),
    details.length > 0 && plain("tr.troubles", plain("td"), element("td", { colspan: COLUMNS.length - 1 }, details)),
  );
}
