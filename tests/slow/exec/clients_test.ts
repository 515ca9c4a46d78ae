import { npmPackages } from "../../support/npm_packages.ts";
import { runOffline } from "../../support/offline.ts";
import { installClients } from "../../support/real_clients.ts";
import { BACK_ENDS } from "../../exec/project.ts";

/** People do not run an agent as root, and Claude Code keeps its prompts on there. */
const AS_USER = Deno.uid() === 0 ? ["--unshare-user", "--uid", "1000", "--gid", "1000"] : [];

const SCRIPTS = {
  "work.ts": "edits, tests, installs, commits and calls a server, with no terminal",
  "interactive.ts": "works in tmux, through a resize and Ctrl-C",
  "hostile.ts": "gives a hostile model no way round the gate",
};

for (const backEnd of BACK_ENDS) {
  for (const client of ["claude", "codex"]) {
    for (const [script, claim] of Object.entries(SCRIPTS)) {
      Deno.test(`${client} under ${backEnd} ${claim}`, async () => {
        await runOffline(new URL(script, import.meta.url), [client, backEnd, await installClients()], [], {}, AS_USER);
      });
    }
  }
}

for (const guide of ["laptop", "ci"]) {
  Deno.test(`the guide ${guide}.md works as it is written`, async () => {
    const server = await npmPackages({ "@modelcontextprotocol/server-filesystem": "2026.8.31" });
    const args = ["claude", "", await installClients(), server];
    await runOffline(new URL(`${guide}_guide.ts`, import.meta.url), args, [], {}, AS_USER);
  });
}
