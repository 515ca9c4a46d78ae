import { join, resolve } from "node:path";
import type { Trace } from "../../src/core/runtime/trace.ts";
import { REPOSITORY } from "../build/tools.ts";

const built = Deno.env.get("TOUBA_BIN");
export const TOUBA = built ? [resolve(built)] : [Deno.execPath(), "run", "-A", join(REPOSITORY, "cli.ts")];
const [program, ...launch] = TOUBA;

/** Shows a `touba run` in `folder` as it would be typed, then all that it printed. Gives its trace. */
export async function showRun(folder: string, args: string[], env: Record<string, string>): Promise<Trace> {
  console.log(`$ touba run ${args.map((word) => /^[\w./-]+$/.test(word) ? word : `'${word}'`).join(" ")}`);
  const all = [...launch, "run", ...args, "--trace-out", "trace.json"];
  const { code, stdout, stderr } = await new Deno.Command(program!, { args: all, cwd: folder, env }).output();
  console.log([stdout, stderr].map((bytes) => new TextDecoder().decode(bytes)).join("") + `(exit status ${code})\n`);
  return JSON.parse(Deno.readTextFileSync(join(folder, "trace.json")));
}

export function reasonOf({ events }: Trace): string {
  return String(events.at(-1)?.payload.reason);
}
