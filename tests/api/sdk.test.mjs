import assert from "node:assert/strict";
import { env } from "node:process";
import { test } from "node:test";

import { Client } from "@langchain/langgraph-sdk";

const { assistants, runs, threads } = new Client({ apiUrl: env.TROIKA_URL, apiKey: null });
const LEAD = "lead_agent";

// The plans are those of playbook.py.
const asking = (...steps) => ({ messages: [{ type: "human", content: `PLAN${JSON.stringify(steps)}` }] });
const lastWords = (values) => values.messages.at(-1).content;
const newThread = async () => (await threads.create()).thread_id;

async function collect(stream) {
  const events = [];
  for await (const event of stream) events.push(event);
  return events;
}

test("assistants and threads are found, changed and deleted", async () => {
  assert.equal((await assistants.search())[0].assistant_id, (await assistants.get(LEAD)).assistant_id);
  const { thread_id } = await threads.create({ metadata: { from: "js" } });
  await threads.update(thread_id, { metadata: { seen: true } });
  assert.deepEqual((await threads.search({ metadata: { from: "js" } }))[0].metadata, { from: "js", seen: true });
  await threads.delete(thread_id);
  await assert.rejects(threads.get(thread_id), { status: 404 });
});

test("a run streams, and is replayed from an event", async () => {
  const [thread, streamMode] = [await newThread(), ["values", "messages-tuple", "updates", "custom"]];
  const input = asking({ pieces: ["One ", "two."] });
  const events = await collect(runs.stream(thread, LEAD, { input, streamMode, streamResumable: true }));
  const text = (parts) => parts.flatMap(({ event, data }) => (event === "messages" ? data[0].content : [])).join("");
  assert.equal(text(events), "One two.");
  const lastEventId = events.find(({ event }) => event === "messages").id;
  assert.equal(text(await collect(runs.joinStream(thread, events[0].data.run_id, { streamMode, lastEventId }))), "two.");
  const [latest] = await threads.getHistory(thread);
  assert.deepEqual(latest.values, events.findLast(({ event }) => event === "values").data);
  assert.deepEqual(await threads.getState(thread, latest.checkpoint), latest);
});

test("runs queue, and are cancelled and joined", async () => {
  const thread = await newThread();
  const held = await runs.create(thread, LEAD, { input: asking({ pieces: ["x"], hold: "for good" }) });
  const next = await runs.create(thread, LEAD, { input: asking({ pieces: ["Next."] }), multitaskStrategy: "enqueue" });
  await runs.cancel(thread, held.run_id, true);
  assert.equal(lastWords(await runs.join(thread, next.run_id)), "Next.");
  assert.deepEqual((await runs.list(thread)).map(({ status }) => status), ["success", "interrupted"]);
});

test("an interrupt is resumed", async () => {
  const thread = await newThread();
  const input = asking({ calls: [["glob", { pattern: "*", path: "/mnt/user-data/outputs" }]] });
  const [{ id }] = (await runs.wait(thread, LEAD, { input })).__interrupt__;
  assert.equal(lastWords(await runs.wait(thread, LEAD, { command: { resume: { [id]: "approve" } } })), "Done.");
});

test("a stateless run that fails throws", async () => {
  await assert.rejects(runs.wait(null, LEAD, { input: asking({ refuses: "out of cheese" }) }), /out of cheese/);
});
