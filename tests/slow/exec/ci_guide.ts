import assert from "node:assert/strict";
import { join } from "node:path";
import { startSite } from "../../exec/project.ts";
import { Reader, stepsOf } from "../../support/guide.ts";
import { REPOSITORY } from "../../support/touba.ts";
import { setUp, shell } from "./agent.ts";

const GUIDE = "docs/guides/ci.md";

await using site = startSite();
await using agent = await setUp([shell(`sed -i 's/a - b/a + b/' sum.js; curl http://${site.host}`)]);
const { project, model } = agent;
const withMockModel = (text) =>
  text.replaceAll("api.anthropic.com", new URL(model.url).host)
    .replace('"command": "claude",', '$& "env": ["ANTHROPIC_BASE_URL"],');
using reader = new Reader(project.root, project.env);
await reader.follow(stepsOf(GUIDE).map((step) => ({ ...step, text: withMockModel(step.text) })));

// The job starts from a checkout that has no store, no journal and no private home.
await project.outside("git clone -q . ../checkout");
const job = [...Deno.readTextFileSync(join(REPOSITORY, GUIDE)).matchAll(/- run: (.*)/g)];
using runner = new Reader(project.folder.path("checkout"), { ...project.env, CI: "true" });
const printed = await runner.follow(job.map(([, text]) => ({ text, expected: [], status: 0 })));
assert.match(printed, /refused connections:\n.*nobody to ask.*client:claude +refused/s);
assert.match(project.folder.read("checkout/sum.js"), /a \+ b/);
assert.deepEqual(site.requests, []);
