// A provider that calls a model in the Chat Completions dialect. It asks for whole replies, so it
// needs no parser of streams, and it never retries.

import { compact, parse } from "./json.mjs";
import { fail } from "./runtime.mjs";

const WHOLE_REPLY_CEILING = 16_000; // Runtime 0.3 §4
const TIMEOUT_MS = 600_000;
const PROSE = ["text", "markdown"];
const SCALARS = new Map([
  ...["string", ...PROSE].map((type) => [type, "string"]),
  ["int", "integer"],
  ["float", "number"],
  ["bool", "boolean"],
]);

/** The runner's `[[model.provider]]`. Its values are spelt as JSON, so this is no TOML parser. */
export function providerIn(manifest) {
  const table = manifest.split("[[model.provider]]")[1]?.split("\n[")[0] ?? "";
  const lines = [...table.matchAll(/^([\w-]+) = (.*)$/gm)];
  return Object.fromEntries(lines.map(([, key, value]) => [key, JSON.parse(value)]));
}

export function chatCompletions(settings, ir) {
  const key = process.env[settings["api-key-env"]];
  const [, vendor, model] = ir.requirements?.model?.reference?.match(/^(.*?)\/(.*)$/) ?? [];
  return {
    name: settings.name ?? "none",
    check() {
      if (!ir.nodes.some((node) => node.kind === "llm.call")) return;
      const pin = `the artifact must pin ${settings.name}/MODEL`;
      if (!model) fail(`this runtime does not implement choosing a model yet, so ${pin}`);
      if (vendor !== settings.name) fail(pin);
      if (!key) fail(`${settings["api-key-env"]} is not set`);
    },
    async complete(call) {
      const isRecord = Object.hasOwn(ir.types ?? {}, call.type);
      const isFree = PROSE.includes(call.type) || call.type === "json";
      const body = {
        model,
        messages: messagesOf(call),
        max_completion_tokens: Math.max(1, Math.min(call.tokensLeft, WHOLE_REPLY_CEILING)),
      };
      if (!isFree) {
        const inner = schemaOf(ir, call.type);
        const schema = isRecord ? inner : objectOf([["value", inner]]);
        body.response_format = { type: "json_schema", json_schema: { name: "answer", schema } };
      }
      const reply = await post(settings["base-url"], key, body);

      const { message, finish_reason: finish } = reply.choices?.[0] ?? {};
      if (message?.refusal) fail("the model refused");
      if (finish !== "stop") fail("the model did not finish its answer");
      const answer = PROSE.includes(call.type) ? message.content : jsonIn(message.content);
      const value = isFree || isRecord ? answer : answer?.value;
      return { value, model: reply.model ?? model, usage: usageIn(reply.usage ?? {}) };
    },
  };
}

function messagesOf({ system, prompt, context }) {
  const shown = context.map(([name, value]) => `${name}: ${compact(value)}`);
  const question = { role: "user", content: [...shown, prompt].join("\n\n") };
  return system ? [{ role: "system", content: system }, question] : [question];
}

// Runtime 0.1 §6. A record inside itself is left open, and checked when the answer comes.
function schemaOf(ir, type, outer = []) {
  if (type.endsWith("[]")) return { type: "array", items: schemaOf(ir, type.slice(0, -2), outer) };
  if (SCALARS.has(type)) return { type: SCALARS.get(type) };
  if (type === "json" || outer.includes(type)) return {};
  const member = (field) => [field.name, schemaOf(ir, field.type, [...outer, type])];
  return objectOf(ir.types[type].fields.map(member));
}

const objectOf = (members) => ({
  type: "object",
  properties: Object.fromEntries(members),
  required: members.map(([name]) => name),
  additionalProperties: false,
});

async function post(url, key, body) {
  let response, text;
  try {
    response = await fetch(url, {
      method: "POST",
      headers: { authorization: `Bearer ${key}`, "content-type": "application/json" },
      body: JSON.stringify(body),
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    text = await response.text();
  } catch (error) {
    fail(`no whole reply came from the model: ${error.cause?.code ?? error.name}`);
  }
  // A server may repeat the key in its refusal, and this text becomes an event.
  if (!response.ok) fail(`the server said ${response.status}: ${text.replaceAll(key, "[key]")}`);
  return jsonIn(text) ?? {};
}

function jsonIn(text) {
  try {
    return parse(text);
  } catch {
    fail("the model's reply is not JSON");
  }
}

const usageIn = (usage) => ({
  inputTokens: usage.prompt_tokens ?? 0,
  outputTokens: usage.completion_tokens ?? 0,
  cacheReadTokens: usage.prompt_tokens_details?.cached_tokens,
});
