// The composer: its draft, its attachments, and sending, steering and stopping.

import { Refusal, call, formOf } from "./api.js";
import { need, on } from "./dom.js";
import { leave } from "./live.js";
import { wireCompletion } from "./skills.js";

const PICKERS = ["role", "model", "research"];
const { thread = "", role = "" } = document.body.dataset;
/** @type {File[]} */
let attached = [];
/** The thread that the first page has made, kept in case its run is refused. */
let made = "";
let isSending = false;

const message = () => need("message", HTMLTextAreaElement);
const picker = (/** @type {string} */ name) => /** @type {HTMLSelectElement} */ (need("composer", HTMLFormElement).elements.namedItem(name));
const runningRun = () => document.getElementById("status")?.dataset.run ?? "";

/**
 * Keeps the text and the pickers for the next load of a thread's page.
 * @param {string} id
 * @param {Record<string, string>} [changes]
 */
function saveDraft(id, changes) {
  const choices = Object.fromEntries(PICKERS.map((name) => [name, picker(name).value]));
  localStorage.setItem(`troika-draft-${id}`, JSON.stringify({ text: message().value, ...choices, ...changes }));
}

/**
 * @param {string} id
 * @param {string} text
 * @param {{filename: string}[]} files
 */
export async function startRun(id, text, files) {
  await call(`POST /api/threads/${id}/runs`, {
    assistant_id: picker("research").value || "lead_agent",
    input: { messages: [{ role: "user", content: text, additional_kwargs: { files } }] },
    context: { agent_name: picker("role").value, model_name: picker("model").value },
    multitask_strategy: "enqueue",
  });
  picker("research").value = "";
  if (id !== thread) saveDraft(id, { text: "" });
}

/**
 * Says whether the run was still there to hear it.
 * @param {string} text
 */
async function steer(text) {
  try {
    return await call(`POST /api/threads/${thread}/runs/${runningRun()}/steer`, { message: text }).then(() => true);
  } catch (error) {
    if (error instanceof Refusal && error.status === 409) return false;
    throw error;
  }
}

async function send() {
  const text = message().value;
  if (!text.trim() || isSending) return;
  isSending = true;
  try {
    const id = thread || (made ||= (await (await call("POST /api/threads")).json()).thread_id);
    /** @type {{filename: string, path: string}[]} */
    const files = attached.length ? (await (await call(`POST /api/threads/${id}/uploads`, formOf(attached))).json()).files : [];
    const hasSteered = runningRun() && (await steer([text, ...files.map((file) => file.path)].join("\n")));
    if (!hasSteered) await startRun(id, text, files);
    // What was typed meanwhile stays.
    message().value = message().value.replace(text, "");
    attach([]);
    saveDraft(thread);
    if (id !== thread) leave(`/t/${id}`);
    document.dispatchEvent(new Event("sent"));
  } finally {
    isSending = false;
  }
}

/** @param {File[]} files */
function attach(files) {
  const list = need("attached", HTMLElement);
  const chips = (attached = files).map((file) => {
    const [item, button] = [document.createElement("li"), document.createElement("button")];
    Object.assign(button, { type: "button", className: "chip", textContent: `${file.name} ×`, ariaLabel: `${list.dataset.remove} ${file.name}` });
    button.onclick = () => attach(attached.filter((other) => other !== file));
    item.append(button);
    return item;
  });
  list.replaceChildren(...chips);
}

function wireAttachments() {
  const input = need("file-input", HTMLInputElement);
  const take = (/** @type {Event} */ event, /** @type {FileList | null | undefined} */ files) => {
    document.body.classList.remove("dropping");
    if (!files?.length) return;
    event.preventDefault();
    attach([...attached, ...files]);
    input.value = "";
  };
  on("click", "#attach", () => input.click());
  input.addEventListener("change", (event) => take(event, input.files));
  // A spreadsheet's cells come as text and as a picture, and the text is what is meant.
  message().addEventListener("paste", (event) => event.clipboardData?.types.includes("text/rtf") || take(event, event.clipboardData?.files));
  document.addEventListener("drop", (event) => take(event, event.dataTransfer?.files));
  document.addEventListener("dragleave", () => document.body.classList.remove("dropping"));
  document.addEventListener("dragover", (event) => {
    if (document.body.classList.toggle("dropping", event.dataTransfer?.types.includes("Files") ?? false)) event.preventDefault();
  });
}

function showWhetherBusy() {
  const isBusy = document.body.classList.toggle("busy", runningRun() !== "");
  need("stop", HTMLElement).hidden = !isBusy;
  message().placeholder = message().dataset[isBusy ? "busy" : "idle"] ?? "";
}

export function wireComposer() {
  const draft = { role, ...JSON.parse(localStorage.getItem(`troika-draft-${thread}`) ?? "{}") };
  message().value ||= draft.text ?? "";
  for (const select of PICKERS.map(picker)) {
    if ([...select.options].some(({ value }) => value === draft[select.name])) select.value = draft[select.name];
  }
  on("input", "#composer", () => saveDraft(thread));
  on("submit", "#composer", (_, event) => {
    event.preventDefault();
    return send();
  });
  on("click", "#stop", () => call(`POST /api/threads/${thread}/runs/${runningRun()}/cancel`));

  const complete = wireCompletion(message());
  message().addEventListener("keydown", (event) => {
    // Safari ends a composition before its Enter arrives, and marks that key with 229.
    if (event.isComposing || event.keyCode === 229 || event.shiftKey) return;
    if (complete(event.key)) return event.preventDefault();
    if (event.key !== "Enter") return;
    event.preventDefault();
    need("composer", HTMLFormElement).requestSubmit();
  });
  wireAttachments();
  document.addEventListener("updated", showWhetherBusy);
  showWhetherBusy();
}
