import { bridgeRegistries } from "../../tests/support/mock_internet.ts";
import { runOffline } from "../../tests/support/offline.ts";
import { Folder } from "../../tests/support/touba.ts";
import type { Line, Rows } from "./compare.ts";

/** Each of these runs in a process of its own, whose network leads to the package registries at most. */
export const OFFLINE_ROWS: Rows = {
  adopted: () => adopted("start"),
  "adopted-memory": () => adopted("memory"),
  exec: () => linesOf("measure_exec.ts"),
  team: () => linesOf("measure_team.ts"),
};

async function adopted(what: string): Promise<Line[]> {
  using bridge = new Folder();
  using _open = await bridgeRegistries(bridge.root);
  return await linesOf("measure_adopted.ts", bridge.root, what);
}

async function linesOf(script: string, ...args: string[]): Promise<Line[]> {
  const settings = Object.entries(Deno.env.toObject()).filter(([name]) => name.startsWith("BENCH_"));
  return JSON.parse(await runOffline(new URL(script, import.meta.url), args, [], Object.fromEntries(settings)));
}
