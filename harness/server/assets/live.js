// Keeps the page in step with the server, across lost connections and restarts.

import { call } from "./api.js";
import { morph, need, on, parse } from "./dom.js";

/**
 * @typedef {object} Update
 * @property {string[]} parts
 * @property {string[]} blocks
 * @property {boolean} resets
 * @property {boolean} threads_changed
 * @property {boolean} is_stale
 * @property {number} seq
 * @property {number} now
 */

const RETRY_MS = 1000;
const { thread = "", section = "" } = document.body.dataset;
let seq = document.body.dataset.seq ?? "0";
let clockSkew = 0;
let latestSearch = 0;
let isLeaving = false;
/** @type {EventSource | undefined} */
let source;

export function serverNow() {
  return Date.now() + clockSkew;
}

/** Goes to another page, unless this one turns out to be stale first. @param {string} address */
export function leave(address) {
  isLeaving = true;
  source?.close();
  location.assign(address);
}

export function goLive() {
  // Browsers allow a site only six connections, so a hidden tab gives its own up.
  document.addEventListener("visibilitychange", connect);
  on("input", "#search", refreshThreads);
  connect();
}

function connect() {
  source?.close();
  if (document.hidden || isLeaving) return;
  const own = (source = new EventSource(`/ui/live?${new URLSearchParams({ thread, section, seq })}`));
  own.onopen = () => (need("reconnecting", HTMLElement).hidden = true);
  own.onmessage = ({ data }) => apply(JSON.parse(data));
  own.onerror = () => {
    const wasRefused = own.readyState === EventSource.CLOSED;
    own.close();
    setTimeout(() => {
      if (source !== own || isLeaving) return;
      need("reconnecting", HTMLElement).hidden = false;
      // A plain request can tell a revoked key, and then leads to the sign-in.
      if (wasRefused) refreshThreads().catch(() => {});
      connect();
    }, RETRY_MS);
  };
}

/** @param {Update} update */
function apply(update) {
  if (update.is_stale) return leave(section ? `/settings/${section.split("/")[0]}` : "/");
  const blocks = document.getElementById("blocks");
  if (update.resets) blocks?.replaceChildren();
  for (const fresh of update.blocks.flatMap(parse)) if (!replace(fresh)) blocks?.append(fresh);
  update.parts.flatMap(parse).forEach(replace);
  [seq, clockSkew] = [String(update.seq), update.now - Date.now()];
  if (update.threads_changed) refreshThreads().catch(() => {});
  document.dispatchEvent(new Event("updated"));
}

/** @param {Element} fresh */
function replace(fresh) {
  const old = document.getElementById(fresh.id);
  if (old) morph(old, fresh);
  return old !== null;
}

async function refreshThreads() {
  const [search, q] = [++latestSearch, need("search", HTMLInputElement).value];
  const list = await (await call(`GET /ui/threads?${new URLSearchParams({ thread, q })}`)).text();
  if (search === latestSearch) parse(list).forEach(replace);
}
