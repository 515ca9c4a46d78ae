import { runOffline } from "../../support/offline.ts";
import { runWithRegistries } from "../../support/popular_servers.ts";

Deno.test("after one adoption popular servers do real work, and a nosy one beside them gets nothing", async () => {
  const chosen = Deno.env.get("SERVERS")?.split(",") ?? [];
  await runWithRegistries(new URL("real_work.ts", import.meta.url), chosen);
});

Deno.test("a package is installed in the sandbox, stays at its versions on any machine, and can be upgraded", async () => {
  await runOffline(new URL("packages.ts", import.meta.url));
});
