import assert from "node:assert/strict";
import { scripted } from "../mcp/gateway.ts";
import { edit, SECRET } from "../mcp/support.ts";
import { assistant, desk, serveDesk, tokenOf } from "./desk.ts";
import { SignedIn } from "./signed_in.ts";

Deno.test("a card shows a file's old text only where its server and its reader may see it", {
  ignore: Deno.build.os !== "linux",
}, async () => {
  using folder = await desk();
  edit(folder, "touba.manifest.json", ({ servers }) => {
    servers.files = scripted("files", {
      grants: ["secret_read", "filesystem_write"],
      sandbox: { code_paths: ["files.json"], write_paths: ["out"] },
      tools: { write_file: { approval_policy: {} } },
      handler: { cwd: "out", args: ["../scripted.mjs", "../files"] },
    });
  });
  folder.write("files.json", { tools: [{ name: "write_file", inputSchema: { type: "object" } }] });
  folder.write("out/notes.txt", "the old line\r\nkept\r\n");
  folder.write("out/key.txt", `withheld ${SECRET}`);
  for (const name of ["out/.env.local", "out/log.txt", "private.txt"]) folder.write(name, "withheld");
  Deno.symlinkSync("../private.txt", folder.path("out/link.txt"));
  await folder.mustPin();
  await using server = await serveDesk(folder, ["--approval-wait-ms", "0"]);
  await using agent = await assistant(server, "awa");
  for (const name of ["out/notes.txt", "out/key.txt", "out/.env.local", "out/link.txt", "private.txt"]) {
    await agent.call("write_file", { path: folder.path(name), content: "the new line\nkept\n" });
  }
  await agent.call("write_file", { path: folder.path("out/log.txt"), content: "more", mode: "append" });
  const inboxOf = async (name) => (await (await SignedIn.withToken(server.url, tokenOf(name))).get("")).html;

  const [ofApprover, ofCaller] = [await inboxOf("finance"), await inboxOf("awa")];
  assert.match(ofApprover, /\(6\) Inbox.*<del>the old line<\/del><ins>the new line<\/ins><span>kept.*from CRLF to LF/s);
  assert.doesNotMatch(ofApprover, /withheld/);
  assert.match(ofCaller, /\(6\) Inbox/);
  assert.doesNotMatch(ofCaller, /the old line|withheld|holds a secret/);
});
