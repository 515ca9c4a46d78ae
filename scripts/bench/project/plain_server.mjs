// An MCP server that needs no package. It has as many tools as its argument says, and each answers "done".
import process from "node:process";
import { createInterface } from "node:readline";

const inputSchema = { type: "object", properties: { note: { type: "string" } } };
const tool = (_, index) => ({ name: `tool${index}`, description: `Does job ${index}.`, inputSchema });
const RESULTS = {
  "initialize": {
    protocolVersion: "2025-11-25",
    capabilities: { tools: {} },
    serverInfo: { name: "plain", version: "1" },
  },
  "tools/list": { tools: Array.from({ length: process.argv[2] ?? 1 }, tool) },
  "tools/call": { content: [{ type: "text", text: "done" }] },
};

createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method } = JSON.parse(line);
  const answer = method in RESULTS
    ? { result: RESULTS[method] }
    : { error: { code: -32601, message: "no such method" } };
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, ...answer }));
});
