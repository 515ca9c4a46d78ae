import assert from "node:assert/strict";
import { serveCatalogue } from "../../examples/search/catalogue.ts";
import { findSandbox } from "../../src/platform/sandbox/find_sandbox.ts";
import { copyExample } from "../examples/copy_example.ts";
import { finish, Folder, TOUBA } from "../support/touba.ts";
import { installPeers, peerFile } from "./peers.ts";
import { denoFolder, IMPORTED, mustImport, run, serve } from "./support.ts";

const SERVE_SEARCH = [
  ...TOUBA,
  ..."mcp serve search.tb --manifest touba.manifest.json --expose-module examples.search".split(" "),
];

const NODE_CLIENT = `
  const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
  const { StdioClientTransport } = require("@modelcontextprotocol/sdk/client/stdio.js");
  const [command, ...args] = process.argv.slice(1);
  const client = new Client({ name: "test", version: "1" });
  const search = (name, query) => client.callTool({ name, arguments: { request: { query } } });
  client.connect(new StdioClientTransport({ command, args, env: process.env })).then(async () => {
    const { tools } = await client.listTools();
    const results = [await search("SearchDatasets", "bus"), await search("FindDatasets", "parks")];
    console.log(JSON.stringify({ tools, results, refused: await search("FindDatasets", "") }));
    await client.close();
  });`;

Deno.test("the official client on Node lists and calls the search example", async () => {
  using example = copyExample("search");
  await using catalogue = serveCatalogue(0);
  const env = {
    CKAN_URL: `http://127.0.0.1:${catalogue.addr.port}`,
    NODE_PATH: `${await installPeers()}/node_modules`,
  };
  const node = example.spawn(["node", "-e", NODE_CLIENT, ...SERVE_SEARCH], { cwd: "examples/search", env });
  const { stdout, stderr } = await finish(node);
  const { tools, results: [bus, parks], refused } = JSON.parse(stdout || assert.fail(stderr));
  assert.deepEqual(tools.map(({ name }) => name), ["SearchDatasets", "FindDatasets"]);
  assert.equal(tools[0].description, "Search an open data portal by keywords");
  assert.equal(bus.structuredContent.datasets[0].title, "Bus stops");
  assert.equal(parks.structuredContent.total, 2);
  assert.equal(parks.content[1].text, "Datasets about parks: 2");
  assert.equal(refused.isError, true);
  assert.match(refused.content[0].text, /^EntryInputSchemaInvalid: .*request\.query/);
});

Deno.test("the Inspector's command line lists and calls the search example", async () => {
  using example = copyExample("search");
  await using catalogue = serveCatalogue(0);
  const cli = await peerFile("inspector/clients/launcher/build/index.js");
  const [command, ...args] = SERVE_SEARCH;
  const env = { CKAN_URL: `http://127.0.0.1:${catalogue.addr.port}`, DENO_DIR: denoFolder() };
  example.write("examples/search/client.json", { mcpServers: { search: { command, args, env } } });
  async function inspect(...words) {
    const line = ["node", cli, "--cli", "--config", "client.json", "--server", "search", "--method", ...words];
    const { stdout, stderr } = await finish(
      example.spawn(line, { cwd: "examples/search", env: { HOME: example.root } }),
    );
    return JSON.parse(stdout || assert.fail(stderr));
  }
  assert.deepEqual((await inspect("tools/list")).tools.map(({ name }) => name), ["SearchDatasets", "FindDatasets"]);
  const found = await inspect("tools/call", "--tool-name", "FindDatasets", "--tool-arg", 'request={"query":"parks"}');
  assert.equal(found.structuredContent.total, 2);
});

const COPY_NOTE = `module main
import tool ReadTextFile, WriteFile from s
import type ReadTextFileRequest, WriteFileRequest from s

skill FirstLine
    gives Text
    uses ReadTextFile
    uses WriteFile
    do
        WriteFile
            with request as record WriteFileRequest { path as "note.txt", content as "première\\nseconde" }
        ReadTextFile
            with request as record ReadTextFileRequest { path as "note.txt", head as some(1.0) }
            into read
        give read.content
`;

Deno.test("the filesystem server imports, compiles and runs from a program", async () => {
  using folder = new Folder({ "main.tb": COPY_NOTE });
  const server = ["node", await peerFile("server-filesystem/dist/index.js"), "."];
  const said = await mustImport(folder, ["--requires", "filesystem_read", "filesystem_write"], server);
  assert.match(said, /read_media_file .* Json: output\.content\[\] may be of several types[^]*Wrote 14 tools/);
  const { result, printed } = await run(folder, ["main.tb", "--manifest", "s.manifest.json"]);
  assert.equal(result, "première", printed);
});

Deno.test("in the sandbox, a filesystem server with a wide root reads only its read_paths", {
  ignore: "lack" in findSandbox(),
}, async () => {
  using folder = new Folder({ "docs/open.txt": "open", "private/closed.txt": "closed" });
  const server = ["node", await peerFile("server-filesystem/dist/index.js"), "/"];
  await mustImport(folder, ["--read-paths", "docs"], server);
  await using touba = await serve(folder, [...IMPORTED, "--expose", "read_text_file", "write_file"]);
  const read = (file) => touba.call("read_text_file", { path: folder.path(file) });
  assert.deepEqual((await read("docs/open.txt")).structuredContent, { content: "open" });
  const outside = await read("private/closed.txt");
  assert.equal(outside.isError, true);
  assert.match(outside.text, /^ToolHandlerReportedError: .*McpToolError/);
  assert.equal((await touba.call("write_file", { path: folder.path("docs/new.txt"), content: "" })).isError, true);
  assert.deepEqual(folder.files("docs"), ["docs/open.txt"]);
});

const WEATHER = `module main
import tool GetSum, GetStructuredContent from s
import type GetSumRequest, GetStructuredContentRequest, GetStructuredContentRequestLocation from s

skill Report
    gives Text
    uses GetSum
    uses GetStructuredContent
    do
        GetSum
            with request as record GetSumRequest { a as 2, b as 3.5 }
            into total
        GetStructuredContent
            with request as record GetStructuredContentRequest { location as GetStructuredContentRequestLocation.new_york }
            into weather
        give f"{total} {weather.conditions}"
`;

Deno.test("the everything server, started by npx, imports, compiles and runs from a program", async () => {
  using folder = new Folder({ "main.tb": WEATHER });
  const server = ["npx", "--offline", "--prefix", await installPeers(), "mcp-server-everything"];
  const said = await mustImport(folder, [], server);
  assert.match(said, /McpFeatureUnsupported.*resources[^]*McpFeatureUnsupported.*prompts/);
  assert.match(said, /simulate-research-query is left out/);
  const { result, printed } = await run(folder, ["main.tb", "--manifest", "s.manifest.json"]);
  assert.equal(result, "The sum of 2 and 3.5 is 5.5. Cloudy", printed);
  assert.equal((await run(folder, [...IMPORTED, "--entry", "GetTinyImage"])).reason, "McpContentUnsupported");
});
