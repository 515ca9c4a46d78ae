import { runOffline } from "../../support/offline.ts";
import { CLIENTS, installClients } from "../../support/real_clients.ts";

for (const client of Object.keys(CLIENTS)) {
  for (const flags of [[], ["--unconfined"]]) {
    Deno.test(`${client} gives a server the same before and after adoption ${flags}`.trim(), async () => {
      await runOffline(new URL("before_and_after.ts", import.meta.url), [client, await installClients(), ...flags]);
    });
  }
}
