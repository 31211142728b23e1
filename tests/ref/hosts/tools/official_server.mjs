// A server written with the official TypeScript SDK, on stdio.
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";

const server = new McpServer({ name: "official", version: "1" });
const wick = { port: "Wick", metres: 3.5 };
const text = (...texts) => ({ content: texts.map((text) => ({ type: "text", text })) });
const json = (...values) => text(...values.map((value) => JSON.stringify(value, null, 2)));
const structured = (value) => ({ ...json(value), structuredContent: value });
const serve = (name, result, config = {}) => server.registerTool(name, config, async () => result);

serve("greeting", text("hello"));
serve("number", text(String(7)));
serve("nothing", text());
serve("no_tide", json(null));
serve("as_string", json(wick));
serve("structured", structured(wick), { outputSchema: { port: z.string(), metres: z.number() } });
serve("under_result", structured({ result: 7 }), { outputSchema: { result: z.number() } });
serve("list", json([wick, wick]));
serve("blocks", json(wick, wick));

const inputSchema = {
  since: z.string().optional(),
  until: z.string().nullable().optional(),
  kind: z.enum(["ebb", "flood"]).optional(),
  edits: z.array(z.object({ at: z.number(), note: z.string().optional() })),
};
server.registerTool("echo", { inputSchema }, async (given) => json(given));

await server.connect(new StdioServerTransport());
