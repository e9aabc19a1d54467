// Buttons and forms that say in their attributes what they do.

import { call } from "./api.js";
import { need, on } from "./dom.js";
import { leave } from "./live.js";

/**
 * @param {HTMLElement} element
 * @param {object} [body]
 */
async function act({ dataset }, body) {
  if (dataset.confirm && !confirm(dataset.confirm)) return;
  await call(dataset.call ?? "", body);
  if (dataset.then) leave(dataset.then);
}

/** @param {HTMLFormElement} form */
function fields(form) {
  /** @type {Record<string, unknown>} */
  const values = Object.fromEntries(new FormData(form));
  for (const select of form.querySelectorAll("select")) if ("optional" in select.dataset) values[select.name] ||= null;
  for (const list of form.querySelectorAll("fieldset")) {
    const ticked = [...list.querySelectorAll("input")].filter((box) => box.checked);
    if (list.dataset.list) values[list.dataset.list] = ticked.some((box) => "all" in box.dataset) ? null : ticked.map((box) => box.value);
  }
  return values;
}

/**
 * @param {string} name
 * @param {string} value
 */
function remember(name, value) {
  document.cookie = `troika_${name}=${value}; Path=/; Max-Age=31536000; SameSite=Lax`;
}

/** @param {EventTarget | null} [except] a drawer stays open if this is in it */
function closeDrawers(except) {
  for (const drawer of document.querySelectorAll(".open")) {
    if (!(except instanceof Node && drawer.contains(except))) drawer.classList.remove("open");
  }
}

export function wireActions() {
  on("click", "button[data-call]", (button) => act(button, button.dataset.body && JSON.parse(button.dataset.body)));
  on("submit", "form[data-call]", async (form, event) => {
    event.preventDefault();
    if (!(form instanceof HTMLFormElement)) return;
    await act(form, fields(form));
    if ("resets" in form.dataset) form.reset();
  });

  on("click", "[data-close]", (button) => button.closest("dialog")?.close());
  on("click", "body", (_, { target }) => {
    const toggle = target instanceof Element && target.closest("[data-toggle]");
    if (!(toggle instanceof HTMLElement)) return document.querySelector("dialog[open]") || closeDrawers(target);
    const drawer = need(toggle.dataset.toggle ?? "", HTMLElement);
    return drawer.classList.toggle("open") && drawer.querySelector("button")?.focus();
  });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && closeDrawers());

  on("click", "[data-theme-switch]", () => {
    const { dataset } = document.documentElement;
    const isDark = dataset.theme === "system" ? matchMedia("(prefers-color-scheme: dark)").matches : dataset.theme === "dark";
    remember("theme", (dataset.theme = isDark ? "light" : "dark"));
  });
  on("click", "[data-language]", ({ dataset }) => {
    remember("language", dataset.language ?? "");
    location.reload();
  });
}
