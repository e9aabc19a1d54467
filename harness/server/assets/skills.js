// Uploading a skill through its review, and completing `/name` in the composer.

import { Refusal, call, formOf } from "./api.js";
import { need, on } from "./dom.js";

const MOST_COMPLETIONS = 8;

/**
 * @param {File} file
 * @param {Record<string, string>} consent
 */
async function upload(file, consent) {
  const dialog = need("review", HTMLDialogElement);
  dialog.close();
  try {
    await call(`POST /api/skills/upload?${new URLSearchParams(consent)}`, formOf([file]));
  } catch (error) {
    if (!(error instanceof Refusal && error.reply.review)) throw error;
    const lines = error.reply.review.findings.map(({ severity, rule_id, path, message }) => {
      return Object.assign(document.createElement("li"), { textContent: `${severity} · ${rule_id} · ${path}: ${message}` });
    });
    need("findings", HTMLElement).replaceChildren(...lines);
    need("refusal", HTMLElement).textContent = error.message.split(";")[0];
    need("insist", HTMLElement).hidden = error.status !== 409;
    pending = { file, consent: { ...consent, [error.message.includes("`replace`") ? "replace" : "accept_errors"]: "true" } };
    dialog.showModal();
  }
}

/** What "install it anyway" would send. @type {{file: File, consent: Record<string, string>} | undefined} */
let pending;

export function wireSkillUpload() {
  on("click", "#upload-skill", () => need("skill-file", HTMLInputElement).click());
  on("click", "#insist", () => pending && upload(pending.file, pending.consent));
  on("change", "#skill-file", () => {
    const input = need("skill-file", HTMLInputElement);
    const [file] = input.files ?? [];
    input.value = "";
    return file && upload(file, {});
  });
}

/**
 * Gives a function that says whether the completions have used a key.
 * @param {HTMLTextAreaElement} message
 */
export function wireCompletion(message) {
  const list = need("skill-list", HTMLElement);
  /** @type {HTMLElement[]} */
  let shown = [];
  let chosen = 0;

  function show(isWanted = true) {
    const typed = isWanted ? /^\/(\S*)$/.exec(message.value)?.[1].toLowerCase() : undefined;
    const options = [...list.querySelectorAll("li")];
    shown = options.filter(({ dataset }) => typed !== undefined && dataset.skill?.toLowerCase().includes(typed)).slice(0, MOST_COMPLETIONS);
    chosen = (chosen + shown.length) % shown.length || 0;
    for (const option of options) [option.hidden, option.ariaSelected] = [!shown.includes(option), String(option === shown[chosen])];
    list.hidden = shown.length === 0;
    if (list.hidden) message.removeAttribute("aria-activedescendant");
    else message.setAttribute("aria-activedescendant", shown[chosen].id);
  }

  /** @param {HTMLElement} option */
  function accept({ dataset }) {
    message.value = `/${dataset.skill} `;
    message.dispatchEvent(new Event("input", { bubbles: true }));
  }

  message.addEventListener("input", () => show());
  message.addEventListener("blur", () => show(false));
  document.addEventListener("updated", () => shown.length && show());
  on("mousedown", "[data-skill]", (option, event) => {
    event.preventDefault();
    accept(option);
  });
  return (/** @type {string} */ key) => {
    if (shown.length === 0) return false;
    if (key === "Enter" || key === "Tab") accept(shown[chosen]);
    else if (key === "Escape") show(false);
    else if (key === "ArrowDown" || key === "ArrowUp") {
      chosen += key === "ArrowDown" ? 1 : -1;
      show();
    } else return false;
    return true;
  };
}
