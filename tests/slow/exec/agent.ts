/** A real client on a mock model, in a repository with a server to adopt. Its arguments are a client, a back end and the packages. */
import assert from "node:assert/strict";
import { join } from "node:path";
import { MODEL_KEY, Project } from "../../exec/project.ts";
import { inOrder, startMockModel, type Step } from "../../support/mock_model.ts";
import { CLIENTS } from "../../support/real_clients.ts";

export const [client, backEnd, packages] = Deno.args;
const isClaude = client === "claude";

/** A call to the client's own shell. */
export function shell(command: string): Step {
  return isClaude
    ? { tool: "Bash", input: { command } }
    : { tool: "exec_command", input: { cmd: command, yield_time_ms: 30_000 } };
}

/** They switch the client's own prompts and sandbox off. */
export const UNGUARDED = [isClaude ? "--dangerously-skip-permissions" : "--dangerously-bypass-approvals-and-sandbox"];
export const HEADLESS = ["--", isClaude ? "-p" : "exec", "Go.", ...UNGUARDED];

export async function setUp(steps: Step[]) {
  const model = startMockModel(inOrder(steps));
  const project = await Project.make(backEnd);
  const { folder, env, root } = project;
  // Adoption is to write these, and a server in the project would keep its packages read-only.
  await project.outside("git rm -q touba.* && mv servers ..");
  folder.write("project/package.json", { name: "shop", version: "1.0.0", scripts: { test: "node test.js" } });
  folder.write("project/sum.js", "module.exports = (a, b) => a - b;\n");
  folder.write(
    "project/test.js",
    'require("node:assert").equal(require("./sum.js")(1, 2), 3); console.log("tests pass");\n',
  );
  await project.outside("git add . && git commit -qm Shop");

  Deno.mkdirSync(folder.path("bin"));
  Deno.symlinkSync(CLIENTS["Claude Code"](packages, "").command[0], folder.path("bin/claude"));
  Deno.symlinkSync(join(packages, "node_modules/@openai/codex/bin/codex.js"), folder.path("bin/codex"));
  env.PATH = `${folder.path("bin")}:${env.PATH}`;
  const notes = { command: "/usr/bin/python3", args: [folder.path("servers/notes.py")] };
  if (isClaude) {
    Object.assign(env, { ANTHROPIC_BASE_URL: model.url, ANTHROPIC_API_KEY: MODEL_KEY });
    folder.write("home/.claude.json", {
      hasCompletedOnboarding: true,
      projects: { [root]: { hasTrustDialogAccepted: true } },
      mcpServers: { notes },
    });
    folder.write("home/.claude/settings.json", {
      skipDangerousModePermissionPrompt: true,
    });
  } else {
    Object.assign(env, { OPENAI_BASE_URL: `${model.url}/v1`, OPENAI_API_KEY: MODEL_KEY });
    folder.write(
      "home/.codex/config.toml",
      `model = "mock"
model_provider = "mock"
model_providers.mock = { name = "mock", base_url = "${model.url}/v1", env_key = "OPENAI_API_KEY" }
projects."${root}".trust_level = "trusted"

[mcp_servers.notes]
command = "${notes.command}"
args = ["${notes.args[0]}"]
required = true
`,
    );
  }

  async function adopt() {
    const { code, stdout, stderr } = await project.touba("mcp", "adopt", "--write");
    assert.equal(code, 0, stdout + stderr);
    assert.match(stderr, new RegExp(`touba exec ${client}\\n$`));
  }
  return {
    project,
    model,
    adopt,
    [Symbol.asyncDispose]: () => (project[Symbol.dispose](), model[Symbol.asyncDispose]()),
  };
}

/** A registry on loopback that has one package, whose program prints "greetings". It gives its host. */
export async function startRegistry(project: Project) {
  const manifest = { name: "greet", version: "1.0.0", bin: { greet: "greet.js" } };
  project.folder.write("package/package.json", manifest);
  project.folder.write("package/greet.js", '#!/usr/bin/env node\nconsole.log("greetings");\n');
  await project.outside("cd .. && tar -czf greet.tgz package");
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, ({ url }) => {
    if (url.endsWith(".tgz")) return new Response(Deno.readFileSync(project.folder.path("greet.tgz")));
    const version = { ...manifest, dist: { tarball: new URL("/greet.tgz", url).href } };
    return Response.json({ "name": "greet", "dist-tags": { latest: "1.0.0" }, "versions": { "1.0.0": version } });
  });
  server.unref();
  project.folder.write(
    "project/.npmrc",
    `registry=http://127.0.0.1:${server.addr.port}\naudit=false\nfund=false\nupdate-notifier=false\n`,
  );
  return `127.0.0.1:${server.addr.port}`;
}

export const WORK = [
  shell("sed -i 's/a - b/a + b/' sum.js && npm test"),
  shell("npm install greet && node_modules/.bin/greet"),
  shell("git add sum.js package.json && git commit -m 'Add and do not subtract' && git status --short"),
  { server: "notes", tool: "look" },
];

export async function checkWork(project: Project, results: string[]) {
  assert.match(results.join("\n"), /tests pass.*greetings.*2 files changed.*did look/s);
  assert.doesNotMatch(results[2], /\.claude|\.mcp\.json|\.codex/);
  assert.equal(await project.outside("git log -1 --format=%s"), "Add and do not subtract\n");
  const runs = (await project.touba("audit", "--events")).stdout;
  assert.equal(runs.match(/"approved"/g)?.length, 1, runs);
}
