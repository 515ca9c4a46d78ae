/** Adopts a client's `npx` servers, starts them as the client would before and after, and prints the lines. */
import { Client } from "@modelcontextprotocol/client";
import { StdioClientTransport, type StdioServerParameters } from "@modelcontextprotocol/client/stdio";
import { popularProject, popularServers } from "../../tests/support/popular_servers.ts";
import { TOUBA } from "../../tests/support/touba.ts";
import { compare, type Comparison } from "./compare.ts";
import { descendantsOf, megabytesOf } from "./measure.ts";

type Moment = "listed" | "answered";

const [bridge, what] = Deno.args;
using project = await popularProject(bridge!);
const { folder } = project;
const env = { ...Deno.env.toObject(), ...project.env };

const names = Array.from({ length: what === "memory" ? 7 : 1 }, (_, index) => `memory${index}`);
const before = names.map(() => popularServers(folder.path("project")).memory);
folder.write("project/.mcp.json", { mcpServers: Object.fromEntries(names.map((name, at) => [name, before[at]])) });
const { code, stdout, stderr } = await folder.touba(["mcp", "adopt", "--write"], { cwd: "project", env });
if (code !== 0) throw new Error(stdout + stderr);
const after: StdioServerParameters[] = Object.values(folder.json("project/.mcp.json").mcpServers);

async function start(entry: StdioServerParameters, until: Moment) {
  const began = performance.now();
  const client = new Client({ name: "bench", version: "1" }, { versionNegotiation: { mode: "legacy" } });
  const transport = new StdioClientTransport({ ...entry, env, cwd: folder.path("project"), stderr: "ignore" });
  await client.connect(transport);
  await client.listTools();
  const result = until === "answered" ? await client.callTool({ name: "read_graph", arguments: {} }) : undefined;
  if (result?.isError) throw new Error(JSON.stringify(result));
  return { ms: performance.now() - began, pid: transport.pid!, [Symbol.asyncDispose]: () => client.close() };
}

function timeUntil(moment: Moment, work: string, atMost: number): Comparison {
  async function time([entry]: StdioServerParameters[]): Promise<number> {
    await using started = await start(entry!, moment);
    return started.ms;
  }
  const beside = [{ label: "`npx -y`", atMost, sample: () => time(before) }];
  return { work: `An adopted server: ${work}`, unit: "ms", rounds: 7, touba: () => time(after), beside };
}

async function memory(entries: StdioServerParameters[]): Promise<number> {
  await using running = new AsyncDisposableStack();
  const pids = [];
  for (const entry of entries) pids.push(running.use(await start(entry, "answered")).pid);
  return megabytesOf(pids.flatMap((pid) => [pid, ...descendantsOf(pid)]), "Pss");
}

/** The client's own process is left out, as it is on the other side. */
async function memoryUnderExec(): Promise<number> {
  const manifest = folder.json("project/touba.manifest.json");
  const client = { command: "node", args: ["client.mjs"], grants: ["filesystem_read"], sandbox: { read_paths: ["."] } };
  folder.write("project/touba.manifest.json", { ...manifest, clients: { client } });
  Deno.copyFileSync(new URL("peers/holding_client.mjs", import.meta.url), folder.path("project/client.mjs"));
  const [program, ...args] = [...TOUBA, "exec", "client"];
  const options = { args, env, cwd: folder.path("project"), stdin: "piped", stdout: "piped" } as const;
  await using touba = new Deno.Command(program!, options).spawn();
  if ((await touba.stdout.getReader().read()).done) throw new Error("the client did not start its servers");
  const isClient = (pid: number): boolean =>
    /^[^\0]*node\0client\.mjs/.test(Deno.readTextFileSync(`/proc/${pid}/cmdline`));
  const megabytes = megabytesOf([touba.pid, ...descendantsOf(touba.pid).filter((pid) => !isClient(pid))], "Pss");
  await touba.stdin.close();
  await touba.status;
  return megabytes;
}

function memoryOf(how: string, touba: () => Promise<number>, atMost: number): Comparison {
  const beside = [{ label: "`npx -y`", atMost, sample: () => memory(before) }];
  return { work: `Memory of seven adopted servers, ${how}`, unit: "MB", rounds: 1, touba, beside };
}

const comparisons: Comparison[] = what === "memory"
  ? [memoryOf("with Touba", () => memory(after), 1), memoryOf("under `exec`", memoryUnderExec, 0.8)]
  : [timeUntil("listed", "to its list of tools", 0.25), timeUntil("answered", "to its first result", 0.7)];
const lines = [];
for (const comparison of comparisons) lines.push(...await compare(comparison));
console.log(JSON.stringify(lines));
