// A backend to start from: contract 0.1, live requests and worker mode, around runtime.mjs.
//
//     ingot-conform --backend "node adapter.mjs" --worker

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse } from "./json.mjs";
import { chatCompletions, providerIn } from "./live.mjs";
import { replaying, run, RunError } from "./runtime.mjs";

const FINISHED = 0;
const FAILED = 2;

const read = (path) => parse(readFileSync(path, "utf8"));
// Events and notes to the runner go to stderr, with their keys in the order given.
const say = (line) => process.stderr.write(`${JSON.stringify(line)}\n`);

async function serve(path) {
  try {
    const request = read(path);
    if (request.conformance === "ingot-ref/1") say({ features: ["openai"] });
    else if (request.conformance !== "0.1") {
      throw new RunError(`the contract ${request.conformance} is not implemented`);
    }
    const ir = read(request.artifact);
    const provider = request.manifest
      ? chatCompletions(providerIn(readFileSync(request.manifest, "utf8")), ir)
      : replaying(read(request.cassette), say);
    const files = await run(ir, provider, request.inputs, say);
    for (const [name, text] of files) writeFileSync(join(request.outDir, name), text);
    if (request.handBack) writeFileSync(request.handBack, "{}");
    return FINISHED;
  } catch (error) {
    process.stderr.write(`error: ${error instanceof RunError ? error.message : error.stack}\n`);
    return FAILED;
  }
}

if (process.argv[2] === "--worker") {
  for await (const path of createInterface({ input: process.stdin })) {
    say({ done: await serve(path) });
  }
} else {
  // Not process.exit(), which can drop what is still on its way to stderr.
  process.exitCode = await serve(process.argv[2]);
}
