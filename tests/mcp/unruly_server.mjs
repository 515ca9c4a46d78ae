// An MCP server written by hand, so that it can misbehave. It reads what to do from server.json, in its folder.
import { spawn } from "node:child_process";
import { appendFileSync, readFileSync } from "node:fs";
import process from "node:process";
import { createInterface } from "node:readline";

const settings = () => JSON.parse(readFileSync("server.json", "utf8"));
const text = (value) => ({ content: [{ type: "text", text: String(value) }] });
let count = 0;

function send(message) {
  if (settings().noisy) process.stdout.write('starting up\n{"level":"info","jsonrpc":1}\n\n50%');
  process.stdout.write(`${JSON.stringify({ jsonrpc: "2.0", ...message })}\r\n`);
}

const TOOLS = {
  count: () => text(++count),
  peek: () => text(count),
  echo: (args) => text(JSON.stringify(args)),
  environment: () => text(JSON.stringify(process.env)),
  key: () => text(`${process.pid} ${process.env.API_KEY.length}`),
  fail: () => ({ ...text(`no access with ${process.env.API_KEY}`), isError: true }),
  slow: () => new Promise((resolve) => setTimeout(() => resolve(text("done")), 1500)),
  die: () => process.exit(3),
  flood: () => new Promise(() => process.stdout.write("x".repeat(20_000_000))),
  hang() {
    process.on("SIGTERM", () => {});
    appendFileSync("pids", `${process.pid} ${spawn("sleep", ["60"]).pid}`);
    return new Promise(() => {});
  },
  announce() {
    send({ method: "notifications/tools/list_changed" });
    return text("announced");
  },
};

const METHODS = {
  initialize({ protocolVersion }) {
    if (settings().dies) process.exit(7);
    return { protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "unruly", version: "1" } };
  },
  "tools/list"({ cursor = "0" } = {}) {
    const { tools, endless } = settings();
    const next = Number(cursor) + 2;
    return {
      tools: tools.slice(Number(cursor), next),
      nextCursor: endless || next < tools.length ? String(next) : undefined,
    };
  },
  "tools/call"({ name, arguments: args }) {
    appendFileSync("calls", `${JSON.stringify([name, args])}\n`);
    return settings().results?.[name] ?? TOOLS[name]?.(args);
  },
};

createInterface({ input: process.stdin }).on("close", () => process.exit()).on("line", async (line) => {
  const { id, method, params } = JSON.parse(line);
  if (id === undefined) return;
  const result = await METHODS[method]?.(params);
  send(result ? { id, result } : { id, error: { code: -32602, message: "nothing of that name" } });
});
