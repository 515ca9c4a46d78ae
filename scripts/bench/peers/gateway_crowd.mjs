// Calls the echo server from many sessions at once, and prints the calls a second. It speaks the protocol itself, since
// fifty of the SDK's clients in one process would be slower than either gateway.
import { readdirSync, readFileSync } from "node:fs";
import { request } from "node:http";
import process from "node:process";
import { text } from "node:stream/consumers";
import { headers, listening } from "./listening.mjs";

const { command: [command, ...args], url, warmUp, calls, clients } = JSON.parse(process.argv[2]);
const protocolVersion = "2025-11-25";
const common = { ...headers, "content-type": "application/json", accept: "application/json, text/event-stream" };

function post(session, message) {
  return new Promise((resolve, reject) =>
    request(url, { method: "POST", headers: { ...common, ...session } }, resolve).on("error", reject)
      .end(JSON.stringify({ jsonrpc: "2.0", ...message }))
  );
}

async function openSession() {
  const params = { protocolVersion, capabilities: {}, clientInfo: { name: "bench", version: "1.0.0" } };
  const response = await post({}, { id: 0, method: "initialize", params });
  await text(response);
  const session = { "mcp-session-id": response.headers["mcp-session-id"], "mcp-protocol-version": protocolVersion };
  await text(await post(session, { method: "notifications/initialized" }));
  return session;
}

let lastId = 0;
async function callsPerSecond(sessions, count) {
  const [started, end] = [performance.now(), lastId + count];
  await Promise.all(sessions.map(async (session) => {
    while (lastId < end) {
      const id = ++lastId;
      const params = { name: "Echo", arguments: { message: `turn ${id}` } };
      const reply = await text(await post(session, { id, method: "tools/call", params }));
      if (!reply.includes(`"value":"turn ${id}"`)) throw new Error(reply);
    }
  }));
  return count * 1000 / (performance.now() - started);
}

/** Of all the threads of a process. Linux counts it in nanoseconds. */
function processorSeconds(pid) {
  const times = readdirSync(`/proc/${pid}/task`).map((task) => readFileSync(`/proc/${pid}/task/${task}/schedstat`));
  return times.reduce((total, line) => total + parseInt(line), 0) / 1e9;
}

const pid = await listening(command, args, url);
const sessions = [];
while (sessions.length < clients) sessions.push(await openSession());
await callsPerSecond(sessions, warmUp);
const before = processorSeconds(pid);
const rate = await callsPerSecond(sessions, calls);
console.log(JSON.stringify({ "calls/s": rate, "calls/CPU s": calls / (processorSeconds(pid) - before) }));
// Its process namespace ends with it, and so does whatever it started.
process.exit(0);
