// Calls to the server.

export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {{detail?: string, review?: {findings: Record<string, string>[]}}} reply
   */
  constructor(status, reply) {
    super(reply.detail ?? `HTTP ${status}`);
    this.status = status;
    this.reply = reply;
  }
}

/**
 * @param {string} route a method and a path, such as `POST /api/threads`
 * @param {object} [body] a form, or anything else as JSON
 */
export async function call(route, body) {
  const [method, path] = route.split(" ");
  const sent = body instanceof FormData ? { body } : { body: JSON.stringify(body), headers: { "content-type": "application/json" } };
  const response = await fetch(path, { method, ...sent }).catch(() => {
    throw new Error(document.body.dataset.offline);
  });
  if (response.status === 401) location.assign("/sign-in");
  if (!response.ok) throw new Refusal(response.status, await response.json().catch(() => ({})));
  return response;
}

/** @param {Iterable<File>} files */
export function formOf(files) {
  const form = new FormData();
  for (const file of files) form.append("files", file);
  return form;
}
