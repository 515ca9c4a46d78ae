import { runOffline } from "../../support/offline.ts";
import { runWithRegistries } from "../../support/popular_servers.ts";
import { installClients } from "../../support/real_clients.ts";

Deno.test("after one adoption popular servers do real work, and a nosy one beside them gets nothing", async () => {
  const chosen = Deno.env.get("SERVERS")?.split(",") ?? [];
  await runWithRegistries(new URL("real_work.ts", import.meta.url), chosen);
});

Deno.test("they do so under Landlock too", async () => {
  const chosen = Deno.env.get("SERVERS")?.split(",") ?? [];
  await runWithRegistries(new URL("real_work.ts", import.meta.url), chosen, { TOUBA_SANDBOX: "landlock" });
});

Deno.test("a package is installed in the sandbox, stays at its versions on any machine, and can be upgraded", async () => {
  await runOffline(new URL("packages.ts", import.meta.url));
});

Deno.test("an ordinary session asks once for each tool that acts and each host, and the next asks nothing", async () => {
  console.log(await runWithRegistries(new URL("ordinary_session.ts", import.meta.url), [await installClients()]));
});
