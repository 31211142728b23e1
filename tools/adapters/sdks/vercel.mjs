// Answers each numbered call on standard input through the Vercel AI SDK.
// calls.py has the form of a call and of a reply.

import { createInterface } from "node:readline";
import { createAnthropic } from "@ai-sdk/anthropic";
import { createGoogleGenerativeAI } from "@ai-sdk/google";
import { createOpenAI } from "@ai-sdk/openai";
import { generateText, jsonSchema, Output, streamText } from "ai";

globalThis.AI_SDK_LOG_WARNINGS = false; // It would print them among the replies.

function modelOf({ dialect, url, key, model }) {
  const baseURL = url.replace(/\/(chat\/completions|responses|messages)$/, "");
  const settings = { baseURL, apiKey: key };
  if (dialect === "openai-responses") return createOpenAI(settings)(model);
  if (dialect === "openai") return createOpenAI(settings).chat(model);
  if (dialect === "anthropic") return createAnthropic(settings)(model);
  return createGoogleGenerativeAI(settings)(model);
}

async function ask(call) {
  const request = {
    model: modelOf(call),
    system: call.system ?? undefined,
    prompt: call.message,
    maxOutputTokens: call.cap,
    output: call.schema ? Output.object({ schema: jsonSchema(call.schema) }) : undefined,
  };
  const [result, raw] = await (call.streams ? streamed(request) : whole(request));
  const usage = await result.usage;
  return {
    text: await result.text, // Not `output`, whose numbers have been through a double.
    has_finished: (await result.finishReason) === "stop",
    // For Gemini, `modelId` is the name that was asked for, and not the one that answered.
    model: raw?.modelVersion ?? (await result.response).modelId,
    usage: [usage.inputTokens, usage.outputTokens, usage.inputTokenDetails.cacheReadTokens].map(
      (count) => count ?? 0,
    ),
  };
}

async function whole(request) {
  const result = await generateText({ ...request, include: { responseBody: true } });
  return [result, result.response.body];
}

// `streamText` throws no error of the service: it makes each one a part of the stream.
async function streamed(request) {
  const result = streamText({ ...request, includeRawChunks: true, onError() {} });
  let raw;
  for await (const part of result.fullStream) {
    if (part.type === "error") throw part.error;
    if (part.type === "raw") raw = part.rawValue;
  }
  return [result, raw];
}

function failure(error) {
  return { error: error.message ?? JSON.stringify(error), status: error.statusCode };
}

createInterface({ input: process.stdin }).on("line", async (line) => {
  const [number, call] = JSON.parse(line);
  const reply = await ask(call).catch(failure);
  process.stdout.write(`${JSON.stringify([number, reply])}\n`);
});
