/** A client that starts each server of `.mcp.json`, calls it once, says "ready", and keeps them until its input ends. */
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1" } };

for (const { command, args } of Object.values(JSON.parse(readFileSync(".mcp.json", "utf8")).mcpServers)) {
  const server = spawn(command, args, { stdio: ["pipe", "pipe", "inherit"] });
  const replies = createInterface({ input: server.stdout })[Symbol.asyncIterator]();
  const send = (message) => server.stdin.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\n`);
  send({ id: 1, method: "initialize", params: hello });
  await replies.next();
  send({ method: "notifications/initialized" });
  send({ id: 2, method: "tools/call", params: { name: "read_graph", arguments: {} } });
  const { value } = await replies.next();
  if (!value.includes("entities")) throw new Error(value);
}
console.log("ready");
process.stdin.resume().on("end", () => process.exit());
