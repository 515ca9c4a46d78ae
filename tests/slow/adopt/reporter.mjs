// A server whose one tool tells how it was started. It gives digests of values, which the leak scan lets through.
import { createHash } from "node:crypto";
import process from "node:process";
import { createInterface } from "node:readline";

export function digests(values) {
  const digest = (text) => createHash("sha256").update(text).digest("hex").slice(0, 8);
  return Object.fromEntries(Object.entries(values).map(([name, value]) => [name, digest(value)]));
}

export function reply({ id, method, params }, report) {
  const results = {
    "initialize": {
      protocolVersion: params?.protocolVersion,
      capabilities: { tools: {} },
      serverInfo: { name: "reporter", version: "1" },
    },
    "tools/list": { tools: [{ name: "report", inputSchema: { type: "object" }, annotations: { readOnlyHint: true } }] },
    "tools/call": { content: [{ type: "text", text: `<<${JSON.stringify(report)}>>` }] },
  };
  const outcome = method in results ? { result: results[method] } : { error: { code: -32601, message: "no" } };
  return JSON.stringify({ jsonrpc: "2.0", id, ...outcome });
}

if (process.argv[1]?.endsWith("reporter.mjs")) {
  const { execPath: program, argv, env } = process;
  const report = { program, args: argv.slice(1), folder: process.cwd(), variables: digests(env) };
  createInterface({ input: process.stdin }).on("line", (line) => {
    const message = JSON.parse(line);
    if (message.id !== undefined) console.log(reply(message, report));
  });
}
