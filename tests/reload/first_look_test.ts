import assert from "node:assert/strict";
import { openHost } from "../../src/host/open_host.ts";
import { Reloader } from "../../src/host/reload/reloader.ts";
import { edit } from "../mcp/support.ts";
import { shop } from "../server/shop.ts";

// A process passes this moment too quickly to be caught in it, so the test opens the host itself.
Deno.test("an edit between the start's reading and the first look is not missed", async () => {
  using folder = shop();
  const [program, manifest, identities] = ["shop.tb", "manifest.json", "identities.json"].map((it) => folder.path(it));
  // A file that was just written is read again at each look, which would hide a miss.
  const age = () => [manifest, identities].forEach((file) => Deno.utimeSync(file, 1, 1));
  age();
  const host = await openHost({ program, manifest, identities, state: "none" });
  const sizes = () => [host.bound.manifest.value.bindings.size, host.identities.document.value.size];
  assert.deepEqual(sizes(), [1, 2]);
  edit(folder, manifest, (value) => value.bindings = {});
  edit(folder, identities, (value) => delete value.identities.FINANCE_TOKEN);
  age();
  await new Reloader(host, { note() {}, report: assert.fail }).refresh();
  assert.deepEqual(sizes(), [0, 1]);
  await host.close();
});
