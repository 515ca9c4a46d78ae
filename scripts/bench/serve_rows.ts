import { BuildError } from "../build/tools.ts";
import { measureLoad } from "../load_server.ts";
import type { Rows } from "./compare.ts";

const RUNS = Number(Deno.env.get("SERVE_RUNS") ?? 5000);

export const SERVE_ROWS: Rows = {
  serve: () => [{
    work: "touba serve, 50 external writes at a time",
    unit: "runs/s",
    rounds: 3,
    async touba(): Promise<number> {
      const { errors, runsPerSecond } = await measureLoad({ runs: RUNS, concurrency: 50 });
      if (errors > 0) throw new BuildError(`${errors} runs failed`);
      return runsPerSecond;
    },
    beside: [],
  }],
};
