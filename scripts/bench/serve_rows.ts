import { join } from "node:path";
import { RELEASES } from "../../tests/compat/release.ts";
import { buildRelease } from "../build/build_release.ts";
import { BuildError, REPOSITORY } from "../build/tools.ts";
import type { Rows } from "./compare.ts";

const RUNS = Number(Deno.env.get("SERVE_RUNS") ?? 5000);

/** `touba serve` beside the first release. */
export const SERVE_ROWS: Rows = {
  async serve(bench) {
    const release = join(await buildRelease(RELEASES[0]), "dist/touba");
    return [{
      work: "touba serve, 50 external writes at a time: a run",
      unit: "ms",
      rounds: 3,
      touba: () => timePerRun(bench.touba().program),
      beside: [{ label: "The first release", atMost: 0.5, sample: () => timePerRun(release) }],
    }];
  },
};

/** In a process of its own, since the load script takes its executable from the environment. */
async function timePerRun(executable: string): Promise<number> {
  const script = `import { measureLoad } from "./scripts/load_server.ts";
    const { errors, runsPerSecond } = await measureLoad({ runs: ${RUNS}, concurrency: 50 });
    console.log(String(errors === 0 ? 1000 / runsPerSecond : NaN));`;
  const args = ["eval", "--config", join(REPOSITORY, "deno.json"), script];
  const options = { args, cwd: REPOSITORY, env: { TOUBA_BIN: executable }, stderr: "inherit" } as const;
  const ms = parseFloat(new TextDecoder().decode((await new Deno.Command(Deno.execPath(), options).output()).stdout));
  if (Number.isNaN(ms)) throw new BuildError(`some runs failed under ${executable}`);
  return ms;
}
