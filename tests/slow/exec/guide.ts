import assert from "node:assert/strict";
import { join } from "node:path";
import { startSite } from "../../exec/project.ts";
import { Reader, stepsOf } from "../../support/guide.ts";
import { REPOSITORY } from "../../support/touba.ts";
import { setUp, shell } from "./agent.ts";

await using site = startSite();
await using agent = await setUp([shell(`curl http://${site.host}`), { server: "notes", tool: "wipe" }]);
const { project } = agent;
using reader = new Reader(project.root, project.env);
await reader.follow(stepsOf("docs/guides/exec.md"));

// The job starts from a checkout that has no store, no journal and no private home.
await project.outside("git add . && git commit -qm Adopt && git clone -q . ../checkout");
const job = [...Deno.readTextFileSync(join(REPOSITORY, "docs/guides/exec.md")).matchAll(/- run: (.*)/g)];
using runner = new Reader(project.folder.path("checkout"), { ...project.env, CI: "true" });
const printed = await runner.follow(job.map(([, text]) => ({ text, expected: [], status: 0 })));
assert.match(printed, /refused connections:\n.*nobody to ask.*client:claude +refused/s);
