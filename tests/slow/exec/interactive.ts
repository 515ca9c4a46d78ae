import assert from "node:assert/strict";
import { quote } from "../../exec/project.ts";
import { TOUBA, until } from "../../support/touba.ts";
import { checkWork, client, setUp, shell, startRegistry, UNGUARDED, WORK } from "./agent.ts";

await using agent = await setUp([...WORK, ...Array(3).fill(shell("touch sleeping; tail -f /dev/null"))]);
const { project, model } = agent;
await agent.adopt();
const registry = await startRegistry(project);

const tmux = (...args: string[]) =>
  project.outside(["tmux", "-S", project.folder.path("tmux"), ...args].map(quote).join(" "));
const screen = () => tmux("capture-pane", "-p");
const shows = (pattern: RegExp) =>
  until(async () => pattern.test(await screen()), `${pattern}`, 40_000).catch(async () =>
    assert.fail(`${pattern}\n${await screen()}`)
  );
const pause = () => new Promise((wake) => setTimeout(wake, 500));

const line = [...TOUBA, "exec", client, "--", ...UNGUARDED].map(quote).join(" ");
await tmux("new-session", "-d", "-x", "100", "-y", "40", `trap : INT; ${line}; echo "status $?"; sleep 60; sleep 60`);
try {
  if (client === "claude") {
    await shows(/use this API key/);
    await pause();
    await tmux("send-keys", "Up", "Enter");
  }
  await shows(client === "claude" ? /bypass permissions/ : /mock.*\n[^]*›|›[^]*mock/);
  await pause();
  await tmux("send-keys", "Go.");
  await shows(/Go\./);
  await pause();
  await tmux("send-keys", "Enter");

  const alert = () => tmux("display", "-p", "#{window_bell_flag} #{pane_title}");
  await until(async () => /^1 Touba: a connection to .* waits/.test(await alert()), "the terminal rings", 40_000)
    .catch(async () => assert.fail(await alert() + await screen()));
  await project.approve(registry);
  await until(() => project.has("sleeping"), "the last command runs");
  await checkWork(project, model.results);
  const waiting = (await project.touba("runs", "list", "--phase", "waiting")).stdout;
  const shown = await Promise.all(
    (waiting.match(/^[0-9a-f-]{36}/gm) ?? []).map((id) => project.touba("runs", "show", id)),
  );
  const hosts = shown.map(({ stdout }) => /"host": "(.*)"/.exec(stdout)![1]);
  // Codex still fetches its announcements, and so does Deno its version when Codex starts Touba from source.
  const expected = client === "codex" ? ["raw.githubusercontent.com", "dl.deno.land"] : [];
  assert.deepEqual(hosts.filter((host) => !expected.includes(host)), []);

  // A client wraps what is typed at the width that it knows of.
  await tmux("resize-window", "-x", "150", "-y", "40");
  await tmux("send-keys", "C-c");
  await shows(/interrupted/i);
  await tmux("send-keys", "wide".repeat(32));
  await shows(/(wide){32}/);

  await until(
    async () => (await tmux("send-keys", "C-c"),
      await new Promise((wake) => setTimeout(wake, 300)),
      /status \d/.test(await screen())),
    "it ends",
  );
  await shows(/status 0/);
} finally {
  await tmux("kill-server");
}
