// The service's answers, and the asking. The types mirror those in status.rs, run.rs, job.rs and memory.rs.

/**
 * @typedef {"backup" | "drill" | "prune"} Task
 * @typedef {"running" | "done" | "incomplete" | "failed" | "interrupted"} Verdict
 * @typedef {Record<"copied" | "appended" | "updated" | "unchanged" | "deleted" | "vanished" | "failed" | "bytes", number>} Counters
 * @typedef {{ path: string, error: string }} FailedPath
 * @typedef {{ now: string, configuration_error: string | null, bandwidth: number | null, jobs: Job[], ingests: Ingest[] }} Overview
 */

/**
 * @typedef {object} Ingest
 * @property {string} name
 * @property {boolean} is_running
 * @property {string | null} error
 * @property {boolean} is_in_memory
 * @property {number} accepted
 * @property {number} diverted
 * @property {number} log_bytes
 * @property {number} disk_limit
 * @property {string | null} pushback
 * @property {string | null} spool_error
 * @property {Destination[]} destinations
 */

/**
 * @typedef {object} Destination
 * @property {string} url
 * @property {number} events
 * @property {number} files
 * @property {number} bytes
 * @property {string | null} oldest
 * @property {number} age_seconds
 * @property {string | null} error
 * @property {{ text: string } | null} damage
 */

/**
 * @typedef {object} Job
 * @property {string} name
 * @property {string} source
 * @property {string} target
 * @property {string} trigger
 * @property {number | null} rpo_seconds
 * @property {"none" | "met" | "missed" | "unconfirmed"} objective
 * @property {Point | null} point
 * @property {number | null} age_seconds
 * @property {string | null} target_error
 * @property {boolean} is_paused
 * @property {boolean} is_overrunning
 * @property {{ path: string, deadline: string, error: string | null } | null} waiting
 * @property {{ caught_up_to: string | null, fallback: string | null, failed: number, error: string | null } | null} following
 * @property {string | null} alarm
 * @property {string | null} peril
 * @property {Running[]} running
 * @property {Partial<Record<Task, Run>>} last
 * @property {Partial<Record<Task, string>>} next
 */

/**
 * @typedef {object} Point
 * @property {string} name
 * @property {string} time
 * @property {string} state
 * @property {boolean} is_complete
 * @property {number | null} files
 * @property {number | null} bytes
 * @property {string | null} pinned
 * @property {string} restore
 */

/**
 * @typedef {object} Run
 * @property {number | null} id
 * @property {Task} task
 * @property {string} began
 * @property {number} seconds
 * @property {Verdict} verdict
 * @property {string | null} error
 * @property {string | null} point
 * @property {string[]} notes
 * @property {Counters} counters
 */

/**
 * @typedef {object} Running
 * @property {Task} task
 * @property {string} began
 * @property {boolean} is_listed
 * @property {number} files_planned
 * @property {number} files_done
 * @property {number} bytes_planned
 * @property {number} bytes_done
 * @property {number} failed
 */

const RETRY_MS = 15000;

/**
 * @param {string} path
 * @param {Record<string, string>} query
 * @param {AbortSignal} signal
 * @returns {Promise<unknown>}
 */
export async function ask(path, query, signal) {
  // Beside the page, for a proxy may add a prefix; and without any password in its address, which `fetch` refuses.
  const url = new URL(`api/${path}?${new URLSearchParams(query)}`, location.origin + location.pathname);
  const response = await fetch(url, { signal });
  if (response.ok) return response.json();
  const told = await response.json().catch(() => null);
  throw new Error(told?.error ?? `the answer was HTTP ${response.status}`);
}

/** @param {unknown} error */
export function reason(error) {
  if (error instanceof DOMException && error.name === "TimeoutError") return "it does not answer";
  return error instanceof Error ? error.message : String(error);
}

/**
 * An answer that is asked for again only when it may have changed, or a while after a failure.
 * @template T
 */
export class Asked {
  /** The last that came. @type {T | undefined} */
  value;
  /** @type {string | undefined} */
  error;
  #ask;
  #onAnswer;
  #version = "";
  #isAsking = false;
  #retryAt = 0;

  /**
   * @param {string} path
   * @param {Record<string, string>} query
   * @param {AbortSignal} signal
   * @param {() => void} onAnswer
   */
  constructor(path, query, signal, onAnswer) {
    this.#ask = () => ask(path, query, signal);
    this.#onAnswer = onAnswer;
  }

  /** Nothing if a newer answer is awaited, or has failed. */
  get current() {
    return this.#isAsking || this.error !== undefined ? undefined : this.value;
  }

  /** @param {unknown} sign Something that changes when the answer does. */
  async refresh(sign) {
    const version = JSON.stringify([sign]);
    if (this.#isAsking || (version === this.#version && Date.now() < this.#retryAt)) return;
    [this.#isAsking, this.#version] = [true, version];
    try {
      this.value = /** @type {T} */ (await this.#ask());
      [this.error, this.#retryAt] = [undefined, Number.POSITIVE_INFINITY];
    } catch (error) {
      [this.error, this.#retryAt] = [reason(error), Date.now() + RETRY_MS];
    }
    this.#isAsking = false;
    this.#onAnswer();
  }
}
