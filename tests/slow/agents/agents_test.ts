/** The guide to an existing agent, as typed, with the real frameworks and a mock model. */
import { cpSync } from "node:fs";
import { join } from "node:path";
import { Reader, stepsOf } from "../../support/guide.ts";
import { runOffline } from "../../support/offline.ts";
import { Folder, REPOSITORY } from "../../support/touba.ts";

const EXAMPLE = "examples/existing-agent";

for (const framework of ["ai-sdk", "pydantic-ai"]) {
  Deno.test(`with ${framework}, hostile mail pauses its own conversation and no other`, async () => {
    using folder = new Folder();
    cpSync(join(REPOSITORY, EXAMPLE), folder.path(EXAMPLE), { recursive: true });
    // Only the install has the network.
    const install = stepsOf("docs/guides/existing-agent.md").find(({ text }) => text.includes(`/${framework}\n`));
    using reader = new Reader(folder.root, { npm_config_ignore_scripts: "true" });
    await reader.follow([install]);
    await runOffline(new URL("follow_guide.ts", import.meta.url), [folder.path(`${EXAMPLE}/${framework}`)]);
  });
}
