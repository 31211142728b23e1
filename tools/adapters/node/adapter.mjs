// A backend to start from: contract 0.1 and worker mode, around the small runtime in runtime.mjs.
//
//     ingot-conform --backend "node adapter.mjs" --worker

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { parse } from "./json.mjs";
import { run, RunError } from "./runtime.mjs";

const FINISHED = 0;
const FAILED = 2;

const read = (path) => parse(readFileSync(path, "utf8"));
// Events and notes to the runner go to stderr, with their keys in the order given.
const say = (line) => process.stderr.write(`${JSON.stringify(line)}\n`);

function serve(path) {
  try {
    const request = read(path);
    if (request.conformance !== "0.1") {
      throw new RunError(`the contract ${request.conformance} is not implemented`);
    }
    const files = run(read(request.artifact), read(request.cassette), request.inputs, say);
    for (const [name, text] of files) writeFileSync(join(request.outDir, name), text);
    return FINISHED;
  } catch (error) {
    process.stderr.write(`error: ${error instanceof RunError ? error.message : error.stack}\n`);
    return FAILED;
  }
}

if (process.argv[2] === "--worker") {
  for await (const path of createInterface({ input: process.stdin })) say({ done: serve(path) });
} else {
  // Not process.exit(), which can drop what is still on its way to stderr.
  process.exitCode = serve(process.argv[2]);
}
