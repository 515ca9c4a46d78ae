// Calls the echo server through whatever `command` starts: over stdio, or at `url` if there is one. It prints the
// median microseconds of a call, and the megabytes that the command holds once it is idle, the echo server aside.
import { readdirSync, readFileSync } from "node:fs";
import process from "node:process";
import { setTimeout as sleep } from "node:timers/promises";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StdioClientTransport } from "@modelcontextprotocol/sdk/client/stdio.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { headers, listening } from "./listening.mjs";
import { longText } from "./results.mjs";

const { command: [command, ...args], url, warmUp, calls, idleMs = 0, bytes = 0 } = JSON.parse(process.argv[2]);

async function startHttp() {
  const pid = await listening(command, args, url);
  return Object.assign(new StreamableHTTPClientTransport(new URL(url), { requestInit: { headers } }), { pid });
}

function residentBytes(pid) {
  if (/^[^\0]*node\0[^\0]*mcp_server\.mjs/.test(readFileSync(`/proc/${pid}/cmdline`, "utf8"))) return 0;
  const own = Number(readFileSync(`/proc/${pid}/status`, "utf8").match(/^VmRSS:\s*(\d+)/m)?.[1] ?? 0) * 1024;
  const children = readdirSync(`/proc/${pid}/task`)
    .flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, "utf8").match(/\d+/g) ?? []);
  return children.reduce((total, child) => total + residentBytes(child), own);
}

const transport = url
  ? await startHttp()
  : new StdioClientTransport({ command, args, env: process.env, stderr: "ignore" });
const client = new Client({ name: "bench", version: "1.0.0" });
await client.connect(transport);
await client.listTools();
const times = [];
for (let turn = 0; turn < warmUp + calls; turn++) {
  const message = `turn ${turn}${longText(bytes)}`;
  const started = performance.now();
  const result = await client.callTool({ name: "Echo", arguments: { message } });
  times.push(performance.now() - started);
  if (result.structuredContent?.value !== message) throw new Error(JSON.stringify(result));
}
await sleep(idleMs);
const median = times.slice(warmUp).sort((a, b) => a - b)[calls >> 1];
console.log(JSON.stringify({ "µs": median * 1000, "MB": residentBytes(transport.pid) / 1e6 }));
// Its process namespace ends with it, and so does whatever it started.
process.exit(0);
