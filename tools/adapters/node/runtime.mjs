// The beginning of a runtime: a straight flow of model calls, checkpoints and outputs.
// It refuses, by name, whatever it does not implement. To grow it, add to NODES and VALUES.

import { createHash } from "node:crypto";
import { compact, pretty } from "./json.mjs";

export class RunError extends Error {}

export const fail = (reason) => {
  throw new RunError(reason);
};
export const lacks = (what) => fail(`this runtime does not implement ${what} yet`);
const own = (object, key) => (Object.hasOwn(object ?? {}, key) ? object[key] : undefined);

// Node kinds that the contract lets a backend decline, and the feature that each belongs to.
const DECLINED = {
  "tool.call": "tools",
  "agent.call": "agents",
  approval: "approvals",
  consult: "consultations",
};
const CASSETTE_VERSIONS = ["0.1", "0.2", "0.3"];
const EXTENSIONS = { markdown: "md", text: "txt" };

/** Runs the agent `ir`, and returns its files as a Map of name to text. */
export async function run(ir, provider, inputs, say) {
  checkBeforeStart(ir, provider, inputs, say);
  const state = {
    ir,
    say,
    provider,
    bindings: new Map(Object.entries(inputs)),
    files: new Map(),
    unemitted: new Set(Object.keys(ir.outputs)),
    steps: 0,
    usage: { inputTokens: 0, outputTokens: 0, cacheReadTokens: 0 },
  };
  const nodes = new Map(ir.nodes.map((node) => [node.id, node]));
  say({ event: "runStarted", agent: ir.agent, provider: provider.name });
  try {
    for (let id = ir.entry; id != null; ) {
      const node = nodes.get(id) ?? fail(`the flow leads to ${id}, which is missing or done`);
      nodes.delete(id);
      say({ event: "nodeStarted", node: id, kind: node.kind });
      await NODES[node.kind](state, node);
      id = node.next;
    }
    for (const name of state.unemitted) fail(`the output ${name} was never emitted`);
  } catch (error) {
    say({ event: "runFailed", reason: error.message });
    throw error;
  }
  say({ event: "runFinished", steps: state.steps, usage: usageOf(state.usage) });
  return state.files;
}

/** A provider that answers from a cassette. live.mjs has one that calls a model. */
export function replaying(cassette, say) {
  const rows = cassette.interactions.values();
  return {
    name: "replay",
    check() {
      const version = cassette.cassetteVersion;
      if (!CASSETTE_VERSIONS.includes(version)) fail(`the cassetteVersion ${version} is unknown`);
      if (cassette.toolCalls?.length || cassette.consultations?.length) lacks("such a cassette");
      const counts = cassette.interactions.flatMap((row) => Object.values(row.usage));
      if (counts.some((count) => count < 0)) fail("the cassette has a negative count of tokens");
    },
    complete({ node, system, prompt, type, context }) {
      const parts = [node, system, prompt, type];
      for (const [name, value] of context) parts.push(name, compact(value));
      say({ hashed: { node, parts } }); // Lets the runner say which byte is wrong.
      const digest = createHash("sha256").update(parts.join("\0")).digest("hex");

      const row = rows.next().value ?? fail("the cassette has run out");
      if (row.responseType !== type || row.requestDigest !== digest) {
        fail("the cassette was recorded for a different request");
      }
      return { value: row.value, model: row.model ?? "replay", usage: row.usage };
    },
  };
}

// A refusal here comes before any event.
function checkBeforeStart(ir, provider, inputs, say) {
  if (ir.irVersion.split(".")[0] !== "0") fail(`the irVersion ${ir.irVersion} is not 0.x`);
  if (ir.policy.human?.decision === "requireApproval") fail("`human` cannot require approval");
  for (const node of ir.nodes) {
    const feature = node.fallback ? "fallbacks" : own(DECLINED, node.kind);
    if (!feature) continue;
    say({ unsupported: feature });
    lacks(feature);
  }
  for (const node of ir.nodes) {
    if (!own(NODES, node.kind)) lacks(`${node.kind} nodes`);
    if (node.effects?.some((effect) => effect !== "model_access")) lacks("effects");
  }
  if (ir.persistent) lacks("persistent memory");
  if (ir.budget.cost) lacks("cost budgets");
  provider.check();
  for (const name of Object.keys({ ...ir.inputs, ...inputs })) {
    const type = own(ir.inputs, name) ?? fail(`the input ${name} is not declared`);
    if (!fits(ir, own(inputs, name), type)) fail(`the input ${name} must be a ${type}`);
  }
}

const NODES = {
  async "llm.call"(state, node) {
    const { ir, say } = state;
    if (exceeds(++state.steps, ir.budget.steps)) fail("the steps budget is spent");
    checkKnown(ir, node.responseType);
    const prompt = render(evaluate(state, node.prompt));
    let system = "";
    const context = [];
    for (const { name, value: form } of node.args ?? []) {
      const value = evaluate(state, form);
      if (name === "system") system = typeof value === "string" ? value : "";
      else if (name !== "temperature" && name !== "max_tokens") context.push([name, value]);
    }
    const spent = () => state.usage.inputTokens + state.usage.outputTokens;
    const limit = ir.budget.tokens;
    const tokensLeft = isLimit(limit) ? Number(limit) - spent() : Infinity;
    const type = node.responseType;
    const call = { node: node.id, system, prompt, type, context, tokensLeft };
    const { value, model, usage: reported } = await state.provider.complete(call);

    if (!fits(ir, value, type)) fail(`the answer is not a ${type}`);
    const usage = usageOf(reported);
    say({ event: "modelCall", node: node.id, model, responseType: type, usage });
    for (const key in usage) state.usage[key] += usage[key];
    if (exceeds(spent(), limit)) fail("the tokens budget is spent");
    state.bindings.set(node.binding, value);
  },

  "artifact.emit"(state, node) {
    const value = evaluate(state, node.value);
    const declared = own(state.ir.outputs, node.output) ?? fail(`${node.output} is not an output`);
    const type = declared.replace(/^artifact<(.*)>$/, "$1");
    if (/[/\\:]/.test(node.output)) fail(`the output name ${node.output} is a path`);
    if (!fits(state.ir, value, type)) fail(`the output ${node.output} must be a ${type}`);
    const prose = own(EXTENSIONS, type);
    state.files.set(`${node.output}.${prose ?? "json"}`, prose ? value : `${pretty(value)}\n`);
    state.unemitted.delete(node.output);
    state.say({ event: "emitted", node: node.id, output: node.output });
  },

  checkpoint(state, node) {
    state.say({ event: "checkpoint", node: node.id, label: node.label ?? "" });
  },
};

const VALUES = {
  literal: (state, form) => form.value,
  list: (state, form) => form.items.map((item) => evaluate(state, item)),
  template: (state, form) => form.parts.map((part) => substitute(state, part)).join(""),
  ref(state, { scope, path: [name, ...fields] }) {
    if (scope !== "input" && scope !== "binding") lacks(`${scope} references`);
    const field = (value, key) => (isObject(value) ? own(value, key) : undefined);
    const value = fields.reduce(field, state.bindings.get(name));
    return value === undefined ? fail(`nothing is at ${[name, ...fields].join(".")}`) : value;
  },
};

function evaluate(state, form) {
  return (own(VALUES, form.kind) ?? lacks(`${form.kind} values`))(state, form);
}

function substitute(state, part) {
  if (part.kind === "text") return part.value;
  if (part.kind !== "value") fail(`a template has a part of the unknown kind ${part.kind}`);
  return render(evaluate(state, part.value), part.type);
}

/** A value as it stands in a prompt. */
export function render(value, type) {
  if (typeof value === "string") return value;
  if (value === null) return "";
  return type === "json" ? pretty(value) : compact(value);
}

const isString = (value) => typeof value === "string";
const TYPES = {
  string: isString,
  text: isString,
  markdown: isString,
  int: (value) => typeof value === "bigint",
  float: (value) => typeof value === "bigint" || typeof value === "number",
  bool: (value) => typeof value === "boolean",
  json: (value) => value !== undefined,
};

function fits(ir, value, type) {
  if (type.endsWith("[]")) {
    return Array.isArray(value) && value.every((item) => fits(ir, item, type.slice(0, -2)));
  }
  if (own(TYPES, type)) return TYPES[type](value);
  const fields = fieldsOf(ir, type);
  return isObject(value) && fields.every((field) => fits(ir, own(value, field.name), field.type));
}

// A model is asked only for a type whose every part is known, whether or not the answer has it.
function checkKnown(ir, type) {
  const types = new Set([type]);
  for (const each of types) {
    if (each.endsWith("[]")) types.add(each.slice(0, -2));
    else if (!own(TYPES, each)) for (const field of fieldsOf(ir, each)) types.add(field.type);
  }
}

const fieldsOf = (ir, type) => (own(ir.types, type) ?? lacks(`the type \`${type}\``)).fields;
const isObject = (value) => typeof value === "object" && value !== null && !Array.isArray(value);
const isLimit = (limit) => limit != null && limit >= 0;
const exceeds = (used, limit) => isLimit(limit) && used > limit;

// An event has the counts in this order, and leaves out a zero for cache reads.
function usageOf({ inputTokens, outputTokens, cacheReadTokens }) {
  const usage = { inputTokens: Number(inputTokens), outputTokens: Number(outputTokens) };
  return cacheReadTokens ? { ...usage, cacheReadTokens: Number(cacheReadTokens) } : usage;
}
