import type { BackEnd, Lack } from "./back_end.ts";
import { Bubblewrap } from "./bubblewrap.ts";
import { Landlock } from "./landlock.ts";

/** In order of preference. */
export const BACK_ENDS: readonly BackEnd[] = [new Bubblewrap(), new Landlock()];

/** If set, this variable names the only back end to try. */
const CHOICE_VARIABLE = "TOUBA_SANDBOX";

let found: { backEnd: BackEnd; detail: string } | undefined;

/**
 * The first back end that works on this machine. A failure is not cached, since the user may install what is missing.
 */
export function findSandbox(): NonNullable<typeof found> | Lack {
  if (found) return found;
  const lacks: Lack[] = [];
  const chosen = Deno.env.get(CHOICE_VARIABLE)?.toLowerCase();
  const tried = BACK_ENDS.filter(({ name }) => !chosen || name.toLowerCase() === chosen);
  if (tried.length === 0) {
    return { lack: `${CHOICE_VARIABLE} names no back end`, help: "set it to bubblewrap or landlock, or unset it" };
  }
  for (const backEnd of tried) {
    const probed = backEnd.probe();
    if ("detail" in probed) return found = { backEnd, ...probed };
    lacks.push(probed);
  }
  if (Deno.build.os !== "linux") return lacks[0]!;
  return { lack: lacks.map(({ lack }) => lack).join(", and "), help: lacks.map(({ help }) => help).join("; or ") };
}
