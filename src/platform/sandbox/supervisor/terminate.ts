/** Sends SIGTERM to the descendants of a process, from a generation on. The process itself is generation 0. */

import { descendantsOf } from "./process_tree.ts";

const [root, generation] = Deno.args.map(Number);
for (const pid of descendantsOf(root!, generation)) {
  try {
    Deno.kill(pid, "SIGTERM");
  } catch {
    // It has ended already.
  }
}
