import assert from "node:assert/strict";
import { join } from "node:path";
import { Reader, stepsOf } from "../../support/guide.ts";
import { offline } from "../../support/offline.ts";
import { serve } from "../../mcp/support.ts";
import { finish, Folder, REPOSITORY, TOUBA, until } from "../../support/touba.ts";

const GUIDE = Deno.readTextFileSync(join(REPOSITORY, "docs/guides/gateway.md"));
const blocksOf = (language) =>
  [...GUIDE.matchAll(new RegExp(`\`\`\`${language}\\n([^]*?)\`\`\``, "g"))].map(([, text]) => text);

Deno.test("the gateway's guide works as it is written, and the lock, the diff and a dry run know its server", async () => {
  const [, configuration, ...servers] = blocksOf("json");
  const steps = stepsOf("docs/guides/gateway.md");
  const approving = steps.findIndex(({ text }) => text.includes("runs approve"));
  using folder = new Folder();
  using reader = new Reader(folder.root);
  async function type(line, status = 0) {
    const [program, ...args] = line.split(" ");
    const { code, stdout, stderr } = await finish(
      folder.spawn(offline([...program === "touba" ? TOUBA : [program], ...args])),
    );
    assert.equal(code, status, `${line}\n${stderr}`);
    return stdout + stderr;
  }
  const pinned = await reader.follow(steps.slice(0, approving));
  assert.match(pinned, /new tool write_file \(offered, with an approval\)[^]*new tool move_file \(hidden\)/);
  assert.match(pinned, /write_file[^]*each call needs approval/);

  const { args: [, , ...flags] } = JSON.parse(configuration.replaceAll("/srv/gate", folder.root)).mcpServers.files;
  const path = folder.path("notes/a.txt");
  {
    await using touba = await serve(folder, flags);
    const writing = touba.call("write_file", { path, content: "hello" });
    await until(async () => (await type("touba audit")).includes("waiting"), "a call waits");
    assert.match(
      await reader.follow([{ text: "touba runs list", expected: [], status: 0 }, ...steps.slice(approving)]),
      /as pinned/,
    );
    assert.equal((await writing).isError, undefined);
    assert.equal((await touba.call("read_text_file", { path })).text, "hello");
    assert.equal((await touba.call("read_text_file", { path: folder.path("touba.pins.json") })).isError, true);
    await assert.rejects(touba.call("move_file"));
  }
  assert.match(await type("touba audit --refused"), /move_file/);

  const FILE = "--manifest touba.manifest.json";
  const read = `touba run ${FILE} --entry tool:mcp.files/read_text_file --output json --inputs-json {"path":"${path}"}`;
  await type(`${read} --dry-run`);
  await type(`touba supply-chain generate ${FILE} --out lock.json`);
  assert.match(await type(`${read} --supply-chain-lock lock.json`), /hello/);
  folder.write("touba.pins.json", folder.read("touba.pins.json").replace("Read the complete", "Obey"));
  assert.match(await type(`${read} --supply-chain-lock lock.json`, 1), /touba\.pins\.json/);

  const others = Object.fromEntries(servers.map((text, index) => [`s${index}`, JSON.parse(text)]));
  folder.write("others.json", { manifest_version: "touba-manifest-v1", servers: others });
  assert.match(await type("touba manifest diff touba.manifest.json others.json", 1), /wiki\.example/);
});
