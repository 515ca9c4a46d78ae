import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { tryImport } from "./support.ts";

Deno.test("a server that starts too many processes is ended, and the limit is named", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  using folder = new Folder({ "server/start.sh": "for each in $(seq 520); do sleep 20 & done; wait" });
  const { code, stderr } = await tryImport(folder, [], ["sh", "server/start.sh"]);
  assert.notEqual(code, 0);
  assert.match(stderr, /HandlerResourceLimitExceeded.*more than 512 processes[^]*raise sandbox\.max_processes/);
});
