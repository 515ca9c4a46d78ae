/** Needs Neovim 0.8 or later, as `nvim` on the PATH or in NVIM_BIN. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { SHOP } from "../../lsp/shop.ts";
import { finish, Folder, REPOSITORY, TOUBA } from "../../support/touba.ts";

Deno.test("Neovim, set up as the manual says, gets a diagnostic, a definition, a rename and formatting", async () => {
  const [, setUp] = Deno.readTextFileSync(join(REPOSITORY, "docs/reference/editor.md")).match(/^```lua\n([^]*?)^```/m)!;
  using folder = new Folder({ ...SHOP, "touba.project.json": {}, "init.lua": setUp });
  folder.write("bin/touba", `#!/bin/sh\nexec ${TOUBA.map((word) => `'${word}'`).join(" ")} "$@"\n`);
  Deno.chmodSync(folder.path("bin/touba"), 0o755);

  const nvim = [Deno.env.get("NVIM_BIN") ?? "nvim", "--headless", "-n", "-i", "NONE", "-u", "init.lua"];
  const env = { PATH: `${folder.path("bin")}:${Deno.env.get("PATH")}`, XDG_STATE_HOME: folder.path("state") };
  const script = `lua local ok, why = pcall(dofile, "${
    join(import.meta.dirname!, "session.lua")
  }") if not ok then print(why) vim.cmd("cquit") end`;
  const { code, stdout, stderr } = await finish(folder.spawn([...nvim, "-c", script, "-c", "qall!"], { env }));
  assert.equal(code, 0, stderr);

  assert.deepEqual(JSON.parse(stdout), {
    diagnostic: { code: "UnknownExpressionField", text: "cnets" },
    definition: { file: "orders.tb", line: "tool Find" },
  });
  for (const [name, text] of Object.entries(SHOP)) {
    assert.equal(folder.read(name), text.replace(/\bFind\b/g, "Fetch").replace(/(?<!\/)\btotal\b/g, "so_far"));
  }
});
