/** The guide to an existing agent, as typed, with the real frameworks and a mock model. */
import { join } from "node:path";
import { installOnce, npmPackages } from "../../support/npm_packages.ts";
import { runOffline } from "../../support/offline.ts";
import { REPOSITORY } from "../../support/touba.ts";

const read = (path) => Deno.readTextFileSync(join(REPOSITORY, "examples/existing-agent", path));
const follow = (...args) => runOffline(new URL("follow_guide.ts", import.meta.url), args);

Deno.test("with the AI SDK, hostile mail pauses its own conversation and no other", async () => {
  const installed = await npmPackages(JSON.parse(read("ai-sdk/package.json")).dependencies);
  await follow("ai-sdk", join(installed, "node_modules"), "node_modules");
});

Deno.test("with pydantic-ai, hostile mail pauses its own conversation and no other", async () => {
  const installed = await installOnce([
    ["python3", "-m", "venv", "venv"],
    ["venv/bin/pip", "install", "--quiet", ...read("pydantic-ai/requirements.txt").trim().split("\n")],
  ]);
  await follow("pydantic-ai", join(installed, "venv"), ".venv");
});
