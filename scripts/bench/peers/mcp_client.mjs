/** Makes `warmUp` calls, then prints the milliseconds that `calls` more take. */

import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";

const { tool, warmUp, calls, bytes } = JSON.parse(process.argv[2]);
const client = new Client({ name: "bench", version: "1.0.0" });
await client.connect(new StdioClientTransport({ command: process.execPath, args: ["mcp_server.mjs", tool] }));
// Without the list, the client has no output schema to check a result against.
await client.listTools();

async function call(count) {
  for (let turn = 0; turn < count; turn++) {
    const result = await client.callTool({ name: tool, arguments: bytes ? { bytes } : { message: `hello ${turn}` } });
    if (result.isError) throw new Error(JSON.stringify(result.content));
  }
}

await call(warmUp);
const started = performance.now();
await call(calls);
console.log(performance.now() - started);
await client.close();
