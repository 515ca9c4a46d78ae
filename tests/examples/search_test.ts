import assert from "node:assert/strict";
import { serveCatalogue } from "../../examples/search/catalogue.ts";
import { copyExample, loopback } from "./copy_example.ts";

async function search(query, CKAN_URL, flags = "") {
  using example = copyExample("search");
  const line = `run search.tb --manifest touba.manifest.json --inputs -${flags}`;
  return await example.type(line, { env: { CKAN_URL }, stdin: JSON.stringify({ request: { query } }) });
}

Deno.test("the search shows what its README says", async () => {
  await using catalogue = serveCatalogue(0);
  const { stdout, stderr } = await search("parks", `http://127.0.0.1:${catalogue.addr.port}`);
  const shown = "Datasets about parks: 2\n- Parks and gardens (Green Spaces)\n- Tree inventory (Green Spaces)\n";
  assert.equal(stdout, shown, stderr);
  using example = copyExample("search");
  assert.ok(example.read("examples/search/README.md").includes(shown));
});

Deno.test("a portal may sit under a path and leave fields out, and the query stays text", async () => {
  const asked = [];
  await using portal = loopback((request) => {
    const { pathname, searchParams } = new URL(request.url);
    asked.push([pathname, ...searchParams]);
    return Response.json({ success: true, result: { count: 31, results: [{ name: "halles", organization: null }] } });
  });
  const { stdout, stderr } = await search("marchés & rows=1#", `${portal.url}/data/`, " --output result");
  assert.deepEqual(asked, [["/data/api/3/action/package_search", ["q", "marchés & rows=1#"], ["rows", "10"]]], stderr);
  assert.deepEqual(JSON.parse(stdout), {
    total: 31,
    datasets: [{ title: "halles", publisher: "unknown publisher", url: `${portal.url}/data/dataset/halles` }],
  });
});

Deno.test("a portal that is not set, or is not CKAN, is named as the cause", async () => {
  await using portal = loopback(() => new Response("<h1>Not found</h1>", { status: 404 }));
  assert.match((await search("parks", "")).stderr, /PortalNotSet: set CKAN_URL/);
  assert.match((await search("parks", portal.url)).stderr, /SearchFailed: the portal answered HTTP 404/);
});
