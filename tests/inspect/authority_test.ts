import assert from "node:assert/strict";
import { Program } from "../../src/core/air/program.ts";
import { loadManifest } from "../../src/platform/project/load_manifest.ts";
import { compileFile } from "../../src/platform/project/compile_file.ts";
import { programReport } from "../../src/tooling/inspect/authority/program_report.ts";
import { BOX_HEIGHT, layOut } from "../../src/tooling/inspect/html/lay_out.ts";
import { asPhrase, type Table } from "../../src/tooling/inspect/report.ts";
import { shop, shopManifest } from "./shop.ts";

function report(manifest = shopManifest()) {
  using folder = shop(manifest);
  const program = new Program(compileFile(folder.path("shop.tb")).air);
  return programReport(program, loadManifest(folder.path("m.json")).manifest);
}

function lines(table: Table | undefined) {
  return table!.rows.map((row) => row.map((cell) => cell.map((item) => asPhrase(item).text).join("; ")).join(" | "));
}

Deno.test("reach follows skills, fallbacks and the innermost agent's scope", () => {
  assert.deepEqual(lines(report().tables[0]), [
    "any host (wide open) | Search | Serve, Helper, Cashier, Find",
    "the whole machine (wide open) | Legacy | Serve, Retry, Repair",
    "command systemctl | Restart | Serve, Retry, Repair",
    "host pay.example.com:443 | Pay (on approval) | Serve, Cashier, Checkout",
    "memory shop/Notes (write) | Remember | Serve, Helper, Cashier, Checkout",
    "read cache | Cached | Serve, Helper, Cashier, Find",
    "secret PAY_KEY | Pay (on approval) | Serve, Cashier, Checkout",
    "variable HTTPS_PROXY | Pay (on approval) | Serve, Cashier, Checkout",
    "write notes | Remember | Serve, Helper, Cashier, Checkout",
  ]);
});

Deno.test("a longer way that gets through beats a shorter one that is refused, and a trigger counts once enabled", () => {
  const { tables } = report({
    ...shopManifest(),
    agent_secret_scopes: { "agent:shop/Helper": ["PAY_KEY"] },
    triggers: { "trigger:shop/Nightly": { enabled: true } },
  });
  assert.ok(
    lines(tables[0]).includes("secret PAY_KEY | Pay (on approval) | Nightly, Serve, Helper, Cashier, Checkout"),
  );
  assert.match(lines(tables[1]).find((line) => line.startsWith("agent Cashier"))!, /Pay via Helper > Checkout, on/);
});

Deno.test("what inspect calls refused is what a dry run refuses", async () => {
  const manifest = shopManifest();
  manifest.bindings["tool:shop/Legacy"].sandbox = { required: false, network_hosts: ["a.example"] };
  manifest.bindings["tool:shop/Cached"].sandbox.read_paths = ["."];
  delete manifest.bindings["tool:shop/Restart"];
  using folder = shop(manifest);
  for (const name of ["search", "pay", "remember", "mail"]) folder.write(`handlers/${name}.ts`, "");
  const { stderr } = await folder.touba(["run", "shop.tb", "--manifest", "m.json", "--dry-run", "--as", "ana"]);
  const codes = (text: string, pattern: RegExp) => [...text.matchAll(pattern)].map((match) => match[1]).sort();
  assert.deepEqual(
    codes(lines(report(manifest).warnings).join("\n"), /\((\w+)\)$/gm),
    codes(stderr, /error\[(\w+)\]/g).filter((code) => code !== "SecretNotResolved"),
  );
});

Deno.test("no two boxes overlap, and every edge crosses one column at a time, recursion included", () => {
  const graph = report().graph!;
  for (let index = 0; index < 40; index++) {
    graph.nodes.push({ id: `t${index}`, band: "tool", caption: "", label: "", tone: "plain" });
    graph.edges.push({ from: graph.nodes[index % 8]!.id, to: `t${index}`, kind: "direct" });
  }
  const { boxes, paths, width, height } = layOut(graph, () => 100);
  const columns = [...new Set(boxes.map(({ x }) => x))].sort((a, b) => a - b);
  for (const { slots } of paths) {
    const first = columns.indexOf(slots[0]!.x);
    assert.deepEqual(slots.map(({ x }) => x), columns.slice(first, first + slots.length));
  }
  const everySlot = new Set([...boxes, ...paths.flatMap(({ slots }) => slots)]);
  for (const box of boxes) {
    assert.ok(box.y >= BOX_HEIGHT / 2 && box.y + BOX_HEIGHT / 2 <= height && box.x + box.width <= width);
    for (const other of everySlot) {
      const clearance = other.node ? BOX_HEIGHT : BOX_HEIGHT / 2;
      assert.ok(other === box || other.x !== box.x || Math.abs(other.y - box.y) > clearance);
    }
  }
  assert.deepEqual(paths.filter(({ isBackwards }) => isBackwards).map(({ edge }) => edge.from), ["skill:shop/Repair"]);
});

Deno.test("the command reads a source, an AIR and a manifest, and marks what is wide open", async () => {
  using folder = shop();
  await folder.touba(["compile", "shop.tb"]);
  const [source, air, unbound, manifest] = await Promise.all(
    [["shop.tb", "--manifest", "m.json"], ["shop.air.json", "--manifest", "m.json"], ["shop.tb"], ["m.json"]]
      .map((args) => folder.touba(["inspect", ...args])),
  );
  assert.deepEqual([source!.code, air!.stdout], [0, source!.stdout]);
  assert.match(source!.stdout, /Legacy +! wide open +it runs outside the OS sandbox/);
  assert.match(source!.stdout, /Cached via Find, after a failure/);
  assert.match(source!.stdout, /each call needs approval, role finance, distinct from initiator/);
  assert.match(unbound!.stdout, /capability network +Search/);
  // Search does not require `process`, and only the program can say so.
  assert.doesNotMatch(source!.stdout, /any program/);
  assert.match(manifest!.stdout, /! any program \(wide open\) +Search/);
});

Deno.test("a lock shows its files, and whether its approval still holds", async () => {
  using folder = shop();
  const inspect = async () => (await folder.touba(["inspect", "app/touba.lock.json", "--html", "l.html"])).stdout;
  folder.write("app/.keep", "");
  for (const args of [["init"], ["prepare", "--mode", "write"], ["supply-chain", "generate", "--project", "."]]) {
    assert.equal((await folder.touba(args, { cwd: "app" })).code, 0);
  }
  assert.match(await inspect(), /review +! pending[^]*[0-9a-f]{12} handlers\/.*\.handler\.ts/);
  await folder.touba(["supply-chain", "approve", "--project", ".", "--by", "accounts"], { cwd: "app" });
  assert.match(await inspect(), /review +approved by accounts/);
  const lock = folder.json("app/touba.lock.json");
  lock.manifest.digest.value = "0".repeat(64);
  folder.write("app/touba.lock.json", lock);
  assert.match(await inspect(), /review +! edited after its approval/);
  delete lock.review.contents_digest;
  folder.write("app/touba.lock.json", lock);
  assert.match(await inspect(), /review +! edited after its approval/);
});

Deno.test("a wrong file or flag is refused, and no input is overwritten", async () => {
  using folder = shop();
  folder.write("store.json", { store_version: "touba-secret-store-local-v1", secrets: { KEY: "hunter2" } });
  const before = folder.read("m.json");
  const cases = [
    [["store.json"], 1, /FileNotInspectable/],
    [["m.json", "--otel-out", "o.json"], 2, /goes with a trace/],
    [["m.json", "--manifest", "m.json"], 2, /goes with a program/],
    [["shop.tb", "--manifest", "m.json", "--html", "./m.json"], 2, /would replace/],
  ] as const;
  for (const [args, status, message] of cases) {
    const { code, stdout, stderr } = await folder.touba(["inspect", ...args]);
    assert.deepEqual([code, stdout, stderr.includes("hunter2")], [status, "", false]);
    assert.match(stderr, message);
  }
  assert.equal(folder.read("m.json"), before);
});
