import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StdioServerTransport } from "@modelcontextprotocol/sdk/server/stdio.js";
import { z } from "zod";
import { items, longText } from "./results.mjs";

const item = z.object({ id: z.number().int(), title: z.string(), url: z.string(), open: z.boolean() });
const TOOLS = {
  Echo: [{ message: z.string() }, z.string(), ({ message }) => message],
  LongText: [{ bytes: z.number().int() }, z.string(), ({ bytes }) => longText(bytes)],
  Items: [{ bytes: z.number().int() }, z.array(item), ({ bytes }) => items(bytes)],
};
const name = process.argv[2];
const [inputSchema, value, run] = TOOLS[name];

const server = new McpServer({ name: "bench", version: "1.0.0" });
// The protocol advises repeating the result as text. That would double the peer's bytes, so it is left out.
server.registerTool(name, { inputSchema, outputSchema: { value } }, (input) => ({
  content: [],
  structuredContent: { value: run(input) },
}));
await server.connect(new StdioServerTransport());
