/** `deno task bench [ROW…]`: measures dist/touba, or TOUBA_BIN, beside its peers or the build in TOUBA_BESIDE. */

import { cpus, totalmem } from "node:os";
import { join, resolve } from "node:path";
import { statIfPresent } from "../src/platform/files/write_file.ts";
import { TOUBA } from "../tests/support/touba.ts";
import { AGENT_ROWS } from "./bench/agent_rows.ts";
import { COLUMNS, compare, type Comparison } from "./bench/compare.ts";
import { EDITOR_ROWS } from "./bench/editor_rows.ts";
import { EGRESS_ROWS } from "./bench/egress_rows.ts";
import { GATEWAY_ROWS } from "./bench/gateway_rows.ts";
import { GROWTH_ROWS } from "./bench/growth_rows.ts";
import { LEAK_ROWS } from "./bench/leak_rows.ts";
import { output } from "./bench/measure.ts";
import { OFFLINE_ROWS } from "./bench/offline_rows.ts";
import { PEER_ROWS } from "./bench/peer_rows.ts";
import { SERVE_ROWS } from "./bench/serve_rows.ts";
import { UNTRUSTED_ROWS } from "./bench/untrusted_rows.ts";
import { WAITING_ROWS } from "./bench/waiting_rows.ts";
import { WIDE_ROWS } from "./bench/wide_rows.ts";
import { Workbench } from "./bench/workbench.ts";
import { build, BuildError, REPOSITORY } from "./build/tools.ts";

const ROWS = {
  ...PEER_ROWS,
  ...GROWTH_ROWS,
  ...LEAK_ROWS,
  ...AGENT_ROWS,
  ...GATEWAY_ROWS,
  ...WAITING_ROWS,
  ...EDITOR_ROWS,
  ...SERVE_ROWS,
  ...UNTRUSTED_ROWS,
  ...EGRESS_ROWS,
  ...OFFLINE_ROWS,
  ...WIDE_ROWS,
};

/** These have no target beside a peer, but may not get slower from one build to the next. */
const HELD_TO_A_BUILD = ["gateway-stdio", "warm", "cold", "writes"];

await build(async (scratch) => {
  const known = Object.keys(ROWS);
  if (Deno.args.some((name) => !known.includes(name))) throw new BuildError(`the rows are: ${known.join(" ")}`);
  if (Deno.build.os !== "linux") throw new BuildError("the benchmark reads memory from /proc, and so needs Linux");
  const bench = await open(Deno.env.get("TOUBA_BIN") ?? join(REPOSITORY, "dist/touba"), join(scratch, "own"));
  const otherBuild = Deno.env.get("TOUBA_BESIDE");
  const other = otherBuild && await open(otherBuild, join(scratch, "other"));
  // The tests' helpers, which some rows use, start whatever these name.
  TOUBA.splice(0, TOUBA.length, bench.touba().program);
  Deno.env.set("TOUBA_BIN", TOUBA[0]!);

  console.log(`${await describeMachine(bench)}\nEach figure is a median, with its quartiles.\n`);
  printRow([...COLUMNS, "Load"]);
  printRow([...COLUMNS, "Load"].map(() => "---"));
  for (const name of Deno.args.length > 0 ? Deno.args : other ? HELD_TO_A_BUILD : known) {
    for (const row of other ? await besideBuild(name, bench, other) : await ROWS[name]!(bench)) {
      const lines = Array.isArray(row) ? [row] : await compare(row);
      for (const line of lines) printRow([...line, Deno.loadavg()[0]!.toFixed(1)]);
    }
  }
});

function open(executable: string, folder: string): Promise<Workbench> {
  if (!statIfPresent(executable)) throw new BuildError(`there is no ${executable}; build it with: deno task pack`);
  return Workbench.open(resolve(executable), folder);
}

/** A row in which another build of Touba takes the place of the peers. The tenth is for noise. */
async function besideBuild(name: string, bench: Workbench, other: Workbench): Promise<Comparison[]> {
  if (!HELD_TO_A_BUILD.includes(name)) throw new BuildError(`with TOUBA_BESIDE the rows are: ${HELD_TO_A_BUILD}`);
  const [own, theirs] = [await ROWS[name]!(bench), await ROWS[name]!(other)] as [Comparison[], Comparison[]];
  const label = "The other build";
  return own.map((each, index) => ({ ...each, beside: [{ label, atMost: 1.1, sample: theirs[index]!.touba }] }));
}

async function describeMachine(bench: Workbench): Promise<string> {
  const touba = await output(bench.touba("version"));
  const node = await output({ program: "node", args: ["--version"], cwd: bench.folder });
  const hardware = `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB`;
  return `${touba.trim()}, Node ${node.trim()}; ${hardware}`;
}

/** A line of a Markdown table, printed as soon as it is known. */
function printRow(cells: string[]): void {
  const widths = [53, 24, 30, 24, 5, 17, 4];
  console.log(`| ${cells.map((cell, column) => cell.padEnd(widths[column]!)).join(" | ")} |`);
}
