import type { BackEnd, Lack } from "./back_end.ts";
import { Bubblewrap } from "./bubblewrap.ts";

/** In order of preference. */
export const BACK_ENDS: readonly BackEnd[] = [new Bubblewrap()];

let found: { backEnd: BackEnd; detail: string } | undefined;

/** The first back end that works on this machine. A lack is not remembered, since the user may install what it names. */
export function findSandbox(): NonNullable<typeof found> | Lack {
  if (found) return found;
  const lacks: Lack[] = [];
  for (const backEnd of BACK_ENDS) {
    const probed = backEnd.probe();
    if ("detail" in probed) return found = { backEnd, ...probed };
    lacks.push(probed);
  }
  return lacks[0]!;
}
