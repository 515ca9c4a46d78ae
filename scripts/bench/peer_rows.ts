import { join } from "node:path";
import type { Comparison, Rows, Side } from "./compare.ts";
import { installPeers } from "./install_peers.ts";
import { type Launch, netTime, output, peakMemory, timeOf } from "./measure.ts";
import type { Workbench, Workload } from "./workbench.ts";

/** `calls` are timed, after `warmUp` that are not. */
interface Series extends Workload {
  warmUp: number;
}

const ONE_CALL: Series = { tool: "Echo", warmUp: 0, calls: 1 };

/** Touba beside other programs that do the same work. */
export const PEER_ROWS: Rows = {
  async warm(bench): Promise<Comparison[]> {
    const series: Series = { tool: "Echo", warmUp: 500, calls: 5000 };
    return [{
      ...toubaPerCall(bench, series),
      work: "A warm call, of 5,000",
      beside: [
        { label: "MCP SDK", sample: perCall(await peer("mcp_client.mjs", series), series) },
        { label: "A bare JSON line over a pipe", sample: perCall(floor(bench, series), series) },
        { label: "Itself with `--trace-out`", sample: toubaPerCall(bench, series, "--trace-out", "trace.json").touba },
      ],
    }];
  },

  async cold(bench): Promise<Comparison[]> {
    const mcp = await peer("mcp_client.mjs", ONE_CALL);
    return [["an AIR", "bench.air.json"], ["source", "bench.tb"]].map(([what, program]) => {
      const run = bench.run(ONE_CALL, { program });
      return {
        work: `A cold run of ${what}, one call`,
        unit: "ms",
        rounds: 11,
        touba: () => timeOf(run),
        beside: [{ label: "MCP SDK", sample: () => timeOf(mcp) }],
      };
    });
  },

  async steps(bench): Promise<Comparison[]> {
    const series: Series = { tool: "Echo", warmUp: 1, calls: 1000 };
    return [{
      ...toubaPerCall(bench, series),
      work: "A journaled step, of 1,000",
      beside: [{ label: "LangGraph", atMost: 0.4, sample: perCall(await peer("langgraph.mjs", series), series) }],
    }];
  },

  writes(bench): Comparison[] {
    const series: Series = { tool: "Write", warmUp: 1, calls: 1000 };
    const sample = perCall(floor(bench, series, "floor.sqlite"), series);
    return [{
      ...toubaPerCall(bench, series),
      work: "An external write, of 1,000",
      beside: [{ label: "Two commits to disk and a pipe", sample }],
    }];
  },

  result(bench): Promise<Comparison[]> {
    const shapes = [["LongText", "one text"], ["Items", "10,000 records"]] as const;
    return Promise.all(shapes.map(async ([tool, shape]) => {
      const series: Series = { tool, warmUp: 3, calls: 20, bytes: 1_000_000 };
      return {
        ...toubaPerCall(bench, series),
        work: `A 1 MB result: ${shape}`,
        rounds: 5,
        beside: [{ label: "MCP SDK", atMost: 1.5, sample: perCall(await peer("mcp_client.mjs", series), series) }],
      };
    }));
  },

  version(bench): Comparison[] {
    Deno.writeTextFileSync(join(bench.folder, "empty.js"), "");
    return [{
      work: "`touba version`",
      unit: "ms",
      rounds: 41,
      touba: () => timeOf(bench.touba("version")),
      beside: [{ label: "An empty Deno script", atMost: 1.6, sample: () => timeOf(deno(bench, "empty.js")) }],
    }];
  },

  async memory(bench): Promise<Comparison[]> {
    const [run, mcp] = [bench.run(ONE_CALL), await peer("mcp_client.mjs", ONE_CALL)];
    return [{
      work: "Peak memory of a cold run",
      unit: "MB",
      rounds: 5,
      touba: () => peakMemory(run),
      beside: [{ label: "MCP SDK", atMost: 1, sample: () => peakMemory(mcp) }],
    }];
  },
};

/** Timed from outside, so that all that Touba writes as a run ends is counted too. */
function toubaPerCall(
  bench: Workbench,
  series: Series,
  ...flags: string[]
): Pick<Comparison, "unit" | "rounds" | "touba"> {
  const { warmUp, calls } = series;
  const run = (calls: number): Launch => bench.run({ ...series, calls }, { flags });
  const [whole, start] = [run(warmUp + calls), run(warmUp)];
  return { unit: "µs", rounds: 7, touba: async () => await netTime(whole, start) * 1000 / calls };
}

/** For a program that times its own loop. */
function perCall(launch: Launch, { calls }: Series): Side["sample"] {
  return async () => Number(await output(launch)) * 1000 / calls;
}

let peers: Promise<string> | undefined;

async function peer(script: string, series: Series): Promise<Launch> {
  return { program: "node", args: [script, JSON.stringify(series)], cwd: await (peers ??= installPeers()) };
}

function floor(bench: Workbench, series: Series, database?: string): Launch {
  return deno(bench, "-A", join(import.meta.dirname!, "floor/round_trips.ts"), JSON.stringify({ ...series, database }));
}

function deno({ folder }: Workbench, ...args: string[]): Launch {
  return { program: Deno.execPath(), args: ["run", "--no-config", ...args], cwd: folder };
}
