import { DatabaseSync } from "node:sqlite";
import { RunningServer, TOKEN } from "../../tests/server/running_server.ts";
import { Folder, TOUBA } from "../../tests/support/touba.ts";
import { BuildError } from "../build/tools.ts";
import { compare, type Line, type Rows } from "./compare.ts";
import { output, timeOf } from "./measure.ts";
import { madeUpSecrets } from "./workbench.ts";

interface Sizes {
  tools?: number;
  identities?: number;
  runs?: number;
  events?: number;
  files?: number;
}

const FILES = "--manifest touba.manifest.json --secrets secrets.json";
const SERVED = `wide.tb --expose Greet ${FILES} --identities identities.json`;
const PROGRAM = 'module wide\n\nskill Greet\n    gives Text\n    do\n        give "hello"\n';
const CALL = 'tools/call {"name":"tool0","arguments":{}}';

/** Each job is a command, a path of a running server, or an MCP request to it. */
export const WIDE_ROWS: Rows = {
  "wide-tools": () =>
    tenTimes("tools", 500, [
      `touba mcp pin ${FILES}`,
      "touba inspect touba.manifest.json",
      "touba manifest diff touba.manifest.json touba.manifest.json",
      `touba mcp serve ${FILES}`,
      "tools/list {}",
      CALL,
      "/console/authority",
    ]),
  "wide-identities": () => tenTimes("identities", 50, ["touba serve", CALL, "/runs", "/console/authority"]),
  "wide-events": () =>
    tenTimes("events", 100_000, [
      "touba serve",
      "touba audit",
      "touba audit --events",
      "touba audit --refused",
      "touba audit --tool nothing",
      CALL,
      "/events?after=50000",
      "/metrics",
      "/console",
      "/console/calls",
      "/console/calls?tool=nothing",
      "/console/authority",
    ]),
  "wide-runs": () =>
    tenTimes("runs", 10_000, [
      "touba serve",
      "touba runs list",
      "touba runs wake",
      "touba runs prune --older-than 30d",
      "/runs",
      "/approvals",
      "/metrics",
      "/console",
      "/console/runs",
      "/console/runs?run=nothing",
    ]),
  "wide-files": () => tenTimes("files", 10_000, [`touba mcp pin ${FILES}`, "touba inspect touba.manifest.json", CALL]),
};

/** Times are whole, with Touba's start in them, since many of these jobs do not grow at all. */
async function tenTimes(what: keyof Sizes, size: number, jobs: string[]): Promise<Line[]> {
  await using sites = new AsyncDisposableStack();
  const [small, large] = [await open(sites, { [what]: size }), await open(sites, { [what]: 10 * size })];
  const lines: Line[] = [];
  for (const job of jobs) {
    const work = `${(10 * size).toLocaleString("en")} ${what}: ${job.replace(/ (--manifest|touba\.m|\{).*/, "")}`;
    const beside = [{ label: size.toLocaleString("en"), atMost: 12, sample: () => small(job) }];
    lines.push(...await compare({ work, unit: "ms", rounds: 3, touba: () => large(job), beside }));
  }
  return lines;
}

/** Lays out a project of these sizes and serves it. Gives a function that does a job there, and says how long it took. */
async function open(sites: AsyncDisposableStack, sizes: Sizes): Promise<(job: string) => Promise<number>> {
  const folder = sites.use(project(sizes));
  const launch = (job: string) => ({ program: TOUBA[0]!, args: job.split(" ").slice(1), cwd: folder.root });
  const serve = () => RunningServer.start(folder, SERVED.split(" "));
  await output(launch(`touba mcp pin ${FILES}`));
  const server = sites.use(await serve());

  async function ask(path: string, headers: Record<string, string>, body?: unknown): Promise<Headers> {
    const response = await server.fetch(body ? "POST" : "GET", path, { headers, body });
    const text = await response.text();
    if (response.ok && !/"isError":true|"error":\{|type="password"/.test(text)) return response.headers;
    throw new BuildError(`${path} answered ${response.status}: ${text.slice(0, 500)}`);
  }
  const body = new URLSearchParams({ token: TOKEN });
  const signedIn = await fetch(`${server.url}/console/sign-in`, { method: "POST", redirect: "manual", body });
  const cookie = signedIn.headers.getSetCookie()[0]!.split(";")[0]!;
  const mcp: Record<string, string> = {
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
  };
  let id = 0;
  const request = (method: string, params: unknown) => ask("/mcp", mcp, { jsonrpc: "2.0", id: id++, method, params });
  const hello = { protocolVersion: "2025-11-25", capabilities: {}, clientInfo: { name: "bench", version: "1" } };
  mcp["mcp-session-id"] = (await request("initialize", hello)).get("mcp-session-id")!;

  await request("tools/call", { name: "tool0", arguments: {} });
  await ask("/runs?wait=true", {}, { entry: "Greet" });
  multiply(folder.path(".touba/state/runs.sqlite"), sizes);

  return async (job) => {
    if (job.startsWith("touba") && job !== "touba serve") return await timeOf(launch(job));
    const began = performance.now();
    if (job === "touba serve") await (await serve()).stop("SIGKILL");
    else if (job.startsWith("/")) await ask(job, job.startsWith("/console") ? { cookie } : {});
    else await request(job.split(" ")[0]!, JSON.parse(job.split(" ")[1]!));
    return performance.now() - began;
  };
}

function project({ tools = 1, identities = 1, files = 0 }: Sizes): Folder {
  const handler = { kind: "mcp", command: "node", args: ["server/main.mjs", String(tools)] };
  const scopes = {
    grants: ["filesystem_read", "filesystem_write"],
    sandbox: { read_paths: ["."], write_paths: ["."] },
  };
  const tokens = madeUpSecrets(identities);
  const byHandle = (valueOf: (name: string) => unknown) =>
    Object.fromEntries(tokens.map(([name]) => [name, valueOf(name)]));
  const folder = new Folder({
    "wide.tb": PROGRAM,
    "server/main.mjs": Deno.readTextFileSync(new URL("project/plain_server.mjs", import.meta.url)),
    "touba.manifest.json": {
      manifest_version: "touba-manifest-v1",
      servers: { plain: { handler, ...scopes, tools: { "*": { effect_contract: { kind: "none" } } } } },
    },
    "secrets.json": {
      secrets_version: "touba-secrets-v1",
      secrets: byHandle((name) => ({ source: "touba_store", path: ".touba/tokens.json", name })),
    },
    ".touba/tokens.json": { store_version: "touba-secret-store-local-v1", secrets: Object.fromEntries(tokens) },
    "identities.json": { identities_version: "touba-identities-v1", identities: byHandle((name) => ({ name })) },
  });
  for (let file = 0; file < files; file++) folder.write(`source/${file % 1000}/${file}.txt`, "");
  return folder;
}

/** Copies the journal's one run and its one call, since to make a million calls would take too long. */
function multiply(journal: string, { runs = 0, events = 0 }: Sizes): void {
  using database = new DatabaseSync(journal, { timeout: 5000 });
  function copy(table: string, row: string, count: number, changed: Record<string, string>): void {
    const columns = database.prepare("SELECT name FROM pragma_table_info(?) WHERE name != 'id'").all(table)
      .map(({ name }) => String(name));
    const { changes } = database.prepare(`
      WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < ${count})
      INSERT INTO ${table} (${columns}) SELECT ${columns.map((name) => changed[name] ?? name)}
      FROM numbers, (SELECT * FROM ${table} WHERE ${row} LIMIT 1)`).run();
    if (changes !== count) throw new BuildError(`the journal has nothing in ${table} to copy`);
  }
  if (runs) copy("runs", "phase = 'done'", runs, { run_id: "run_id || n" });
  if (events) copy("audit", "tool IS NOT NULL", events, { run_id: "run_id || n", tool: "tool || (n % 100)" });
}
