import assert from "node:assert/strict";
import { checkWork, client, HEADLESS, setUp, startRegistry, WORK } from "./agent.ts";

await using agent = await setUp(WORK);
const { project, model } = agent;
await agent.adopt();
const registry = await startRegistry(project);
const running = project.touba("exec", client, "--questions", "ask", ...HEADLESS);
await Promise.race([
  project.approve(registry),
  running.then(({ stdout, stderr }) => assert.fail(stdout + stderr + model.results)),
]);
const { code, stdout, stderr } = await running;
assert.equal(code, 0, stdout + stderr);
await checkWork(project, model.results);
