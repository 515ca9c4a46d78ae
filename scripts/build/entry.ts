/** Where every built Touba starts. It is bundled, and so runs from the folder of `ENTRY` in a staged program. */

import { main } from "../../src/cli/main.ts";
import { HOST_ARGUMENT } from "../../src/handlers/host/job.ts";
import { SAVED_PREFIX, SAVED_VARIABLES } from "../../bin/deno_settings.mjs";

if (Deno.build.standalone && Deno.args[0] === HOST_ARGUMENT) {
  // A compiled executable has no other program to start, so it hosts `deno` handlers itself.
  await import(new URL("../handlers/host/main.ts", import.meta.url).href);
} else {
  if (!Deno.build.standalone) restoreVariables();
  Deno.exit(await main(Deno.args));
}

function restoreVariables(): void {
  for (const name of SAVED_VARIABLES) {
    const saved = Deno.env.get(SAVED_PREFIX + name);
    Deno.env.delete(SAVED_PREFIX + name);
    if (saved === undefined) Deno.env.delete(name);
    else Deno.env.set(name, saved);
  }
}
