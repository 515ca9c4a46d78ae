import assert from "node:assert/strict";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";
import { ok, refused, snapshot } from "./fixtures.ts";
import { shell } from "./shell.ts";

const SEARCH = `module examples.search

type SearchRequest
    query is Text

type SearchResult
    titles are List of Text

tool SearchDatasets
    takes request as SearchRequest
    gives SearchResult
    requires network
`;

const FINISHED = `import { defineTool } from "@touba/sdk";
const searchDatasets = async ({ query }) => ({ titles: [query.toUpperCase()] });
await defineTool({
  toolRef: "tool:examples.search/SearchDatasets",
  inputSignature: [{ name: "request", type_ref: "type:examples.search/SearchRequest" }],
  outputType: "type:examples.search/SearchResult",
  requiredGrants: ["network"],
  run: async ({ request }) => {
    return await searchDatasets(request);
  },
});
`;

for (const [command, extension] of [["deno", "ts"], ["node", "mjs"]]) {
  Deno.test(`compile, generate, stub, run and lock work step by step in an empty folder, under ${command}`, async () => {
    using folder = new Folder({ "search.tb": SEARCH });
    const flag = command === "node" ? "--handler-command node" : "";
    const made = await shell(
      folder,
      `touba compile search.tb --out search.air.json
      touba manifest generate search.air.json --out touba.manifest.json ${flag}
      touba handler stub search.air.json --tool-ref tool:examples.search/SearchDatasets --handler-root handlers ${flag}
      ${command === "node" ? "touba sdk install" : ""}`,
    );
    assert.equal(made.code, 0, made.output);
    const run =
      `touba run search.air.json --manifest touba.manifest.json --inputs-json '{"request":{"query":"parks"}}'`;
    const unfinished = await shell(folder, `${run} --trace-out trace.json`);
    assert.equal(unfinished.code, 1);
    assert.match(unfinished.output, /HandlerNotImplemented/);
    const tested = await shell(folder, command === "node" ? "node --test" : "touba handler test");
    assert.equal(tested.code, 1);
    assert.match(tested.output, /SearchDatasets has no code yet/);

    folder.write(`handlers/examples/search/search_datasets.handler.${extension}`, FINISHED);
    const locked = await shell(
      folder,
      `touba supply-chain generate --air search.air.json --manifest touba.manifest.json --out touba.lock.json >&2
      touba supply-chain approve --lock touba.lock.json --by release-team >&2
      touba supply-chain validate --lock touba.lock.json --air search.air.json --manifest touba.manifest.json >&2
      ${run} --supply-chain-lock touba.lock.json --require-supply-chain-lock --output result`,
    );
    assert.equal(locked.code, 0, locked.output);
    assert.deepEqual(JSON.parse(locked.stdout), { titles: ["PARKS"] });
  });
}

Deno.test("neither generator overwrites, and a mistyped tool gets the near one", async () => {
  using folder = new Folder({ "search.tb": SEARCH, "m.json": "mine" });
  folder.write("handlers/examples/search/search_datasets.handler.ts", "mine");
  const before = snapshot(folder);
  await refused(folder, "manifest generate search.tb --out m.json", "FileAlreadyExists");
  await refused(folder, "handler stub search.tb", "FileAlreadyExists");
  const { stderr } = await refused(folder, "handler stub search.tb --tool-ref SearchDataset", "ToolNotFound");
  assert.match(stderr, /did you mean SearchDatasets/);
  assert.deepEqual(snapshot(folder), before);
});

Deno.test("scopes and the contract of no effect are written only where a sandbox enforces them", async () => {
  const tool = (name: string, requires: string) => `\ntool ${name}\n    requires ${requires}\n`;
  const tools = tool("GetURL", "filesystem_read") + tool("GetUrl", "filesystem_write") + tool("HTTPGet2", "network");
  using folder = new Folder({ "a.tb": `module a\n${tools}` });
  const generated = async (flags: string) =>
    Object.values<{ handler: { args: string[] }; sandbox?: object; effect_contract?: object }>(
      JSON.parse((await ok(folder, `manifest generate a.tb ${flags}`)).stdout).bindings,
    ).map(({ handler, sandbox, effect_contract }) => [handler.args[0], sandbox, effect_contract]);
  assert.deepEqual(await generated("--handler-root code"), [
    ["code/a/get_url.handler.ts", { read_paths: ["data"] }, { kind: "none" }],
    ["code/a/get_url.2.handler.ts", { write_paths: ["data"] }, undefined],
    ["code/a/http_get2.handler.ts", undefined, undefined],
  ]);
  assert.deepEqual((await generated("--handler-command node"))[0], [
    "handlers/a/get_url.handler.mjs",
    { read_paths: ["data"] },
    undefined,
  ]);
});

Deno.test("a stub's types compile, and reject a wrong result", async () => {
  const source = `module a

enum Colour
    red
    green

type Promise
    day is Date
    colours are List of Optional of Colour
    next is Optional of Promise

tool Paint
    takes promise as Promise, approval as Approval
    gives List of Colour
`;
  const imports = { "@touba/sdk": `${REPOSITORY}/sdk/mod.ts` };
  using folder = new Folder({ "a.tb": source, "deno.json": { imports, compilerOptions: { checkJs: true } } });
  await ok(folder, "handler stub a.tb");
  await ok(folder, "handler stub a.tb --handler-command node");
  for (const extension of ["ts", "mjs"]) {
    const stub = folder.read(`handlers/a/paint.handler.${extension}`);
    const giving = (value: string) => stub.replace(/throw .*/, `return request.promise.next.present ? ${value} : [];`);
    folder.write(`right.${extension}`, giving('["red"]'));
    folder.write(`wrong.${extension}`, giving('["blue"]'));
  }
  const check = [Deno.execPath(), "check", "right.ts", "right.mjs", "wrong.ts", "wrong.mjs"];
  const { stderr } = await finish(folder.spawn(check, { env: { NO_COLOR: "1" } }));
  assert.deepEqual(
    [...new Set(stderr.match(/(?<=at file:.*\/)\w+\.\w+(?=:\d)/g))].filter((file) => file !== "types.ts").sort(),
    [
      "wrong.mjs",
      "wrong.ts",
    ],
    stderr,
  );
});
