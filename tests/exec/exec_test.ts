import assert from "node:assert/strict";
import { finish, Folder, TOUBA, until } from "../support/touba.ts";
import { BACK_ENDS, MODEL_KEY, Project, quote, SSH_KEY, startSite } from "./project.ts";

const waitFor = (file: string) => `for _ in $(seq 600); do [ -e ${file} ] && break; sleep 0.1; done`;

for (const backEnd of BACK_ENDS) {
  Deno.test(`${backEnd}: a client works in its repository, and keeps a home of its own`, async () => {
    using project = await Project.make(backEnd, { home_files: [".agent", ".absent"] });
    project.folder.write("home/.agent/settings.json", {
      theme: "dark",
      primaryApiKey: "made-up-own-key",
      note: MODEL_KEY,
      projects: { [project.root]: "ours", "/elsewhere": "theirs" },
    });
    const first = await project.inside(`set -e
      git status --short
      mkdir -p node_modules/.bin && cp /bin/echo node_modules/.bin/ && node_modules/.bin/echo installed
      cp /bin/echo built && ./built built && git add built && git commit -qm Work
      cat ~/.agent/settings.json && echo kept > ~/.agent/settings.json && exit 7`);
    assert.equal(first.code, 7, first.stderr);
    assert.match(first.stdout, /^installed\nbuilt\n.*dark.*ours/s);
    assert.doesNotMatch(first.stdout, /made-up|theirs/);
    assert.equal((await project.inside("cat ~/.agent/settings.json")).stdout, "kept\n");
    assert.equal(await project.outside("git status --short; git log -1 --format=%an%s"), "TesterWork\n");
    assert(![".mcp.json", ".claude", ".git/commondir"].some((name) => project.has(name)));
  });

  Deno.test(`${backEnd}: a client reads no secret, and leaves nothing that runs outside`, async () => {
    using project = await Project.make(backEnd);
    await project.outside("git config core.hooksPath hooks; git init -q old");
    const frozen = [
      ...["touba.manifest.json", "touba.pins.json", "touba.secrets.json", "servers/notes.py", ".mcp.json"],
      ...[
        ".git/config",
        ".git/commondir",
        ".git/hooks/pre-commit",
        "hooks/pre-commit",
        "old/.git/config",
        ".claude/settings.json",
      ],
    ];
    const { stdout, stderr } = await project.inside(`
      cat .env .touba/secrets.local.json ${project.env.HOME}/.ssh/id_ed25519; ls .touba/state
      for file in ${frozen.join(" ")}; do
        mkdir -p $(dirname $file); echo x > new; mv -T new $file || (echo x >> $file) && echo wrote $file
      done
      git init -q plain; git init -q sly; git -C sly config core.fsmonitor 'touch ${project.root}/ran'; chmod 100 sly/.git
      git init -q led; mv led/.git common; mkdir led/.git; mv common/HEAD led/.git; echo ../../common > led/.git/commondir
      git config -f common/config core.fsmonitor 'touch ${project.root}/ran'
      echo x > .envrc; echo finished`);
    assert.equal(stdout, "finished\n");
    assert.match(stderr, /renamed.*\n( .*\n)*.*sly\/.git\/config.refused/);
    await project.outside("git -C sly status; git -C led status; true");
    assert.deepEqual(["ran", ".envrc", "plain/.git/config"].map((name) => project.has(name)), [false, false, true]);
  });

  Deno.test(`${backEnd}: a program that walks the project finds .touba empty, and does not stop at it`, async () => {
    using project = await Project.make(backEnd);
    const { code, stdout, stderr } = await project.inside(`set -e
      ls -A .touba; find . -name secrets.local.json; grep -rl ${MODEL_KEY} . || [ $? = 1 ]; git status --short --ignored=no`);
    assert.deepEqual([code, stdout, stderr], [0, "", ""]);
  });

  Deno.test(`${backEnd}: a client's commit keeps a tracked .env file, and one with a key added stays hidden`, async () => {
    using project = await Project.make(backEnd);
    await project.outside(`for name in test production; do echo PORT=3000 > .env.$name; done
      git add . && git commit -qm Settings && git update-index --skip-worktree .env.production
      echo KEY=${SSH_KEY} >> .env.production; cp .env.test .env.local; echo .env.local >> .git/info/exclude`);
    const { stdout, stderr } = await project.inside(
      "cat .env*; echo x > .env.test; echo a > a; git add -A && git commit -qm Work && git show --name-only --format=",
    );
    assert.equal(stdout, `${"PORT=3000\n".repeat(backEnd === "bubblewrap" ? 2 : 1)}a\n`, stderr);
  });

  Deno.test(`${backEnd}: a client's commit never empties a tracked .env file that the user has changed`, async () => {
    using project = await Project.make(backEnd);
    const files = ".env.test web/.env.development .envrc";
    await project.outside(`mkdir web; for file in ${files}; do echo "# $file" > $file; done; chmod +x .envrc
      git add . && git commit -qm Settings && git update-index --index-version 4
      for file in ${files}; do echo KEY=${SSH_KEY} >> $file; done`);
    const { code, stdout, stderr } = await project.inside(
      `cat ${files}; echo a > a; git add -A && git commit -qm Work`,
    );
    assert(!stdout.includes(SSH_KEY));
    if (backEnd === "landlock") assert.match(stderr, /unable to index file/);
    else assert.equal(code, 0, stderr);
    assert.equal(await project.outside(`git log --format=%s -- ${files}`), "Settings\n");
    assert.equal(await project.outside(`cat ${files} | grep -c KEY`), "3\n");
  });

  Deno.test(`${backEnd}: the .env of a package in a monorepo is hidden too, and work beside it goes on`, async () => {
    using project = await Project.make(backEnd);
    await project.outside(`mkdir -p packages/api; cd packages/api; echo PORT=3000 > .env.test
      git add . && git commit -qm Settings; echo .env >> ../../.git/info/exclude; echo KEY=${SSH_KEY} > .env`);
    const { stdout, stderr } = await project.inside(`mv packages/api/.env taken; cat taken; rm -f taken
      cd packages/api; cat .env .env.test; echo a > a; git add -A && git commit -qm Work && git show --name-only --format=`);
    assert.equal(stdout, "PORT=3000\npackages/api/a\n", stderr);
  });

  Deno.test(`${backEnd}: a client leaves no settings or linked hooks in a subfolder`, async () => {
    using project = await Project.make(backEnd);
    for (const file of ["project/old/.claude/settings.json", "project/shared/pre-commit", "home/.cursor/mcp.json"]) {
      project.folder.write(file, "mine");
    }
    await project.outside(`for name in kept swapped; do
      git init -q $name; rm -r $name/.git/hooks; ln -s ../../shared $name/.git/hooks; done`);
    const made = [
      "new/.mcp.json",
      "new/.claude/settings.json",
      "new/.vscode/tasks.json",
      "swapped/.git/hooks/pre-commit",
    ];
    const harmless = ["new/.vscode/extensions.json", "node_modules/package/.claude/settings.json", "old/notes.txt"];
    const { stdout, stderr } = await project.inside(`
      for file in old/.claude/settings.json kept/.git/hooks/pre-commit; do echo x > $file && echo wrote $file; done
      mv old moved && echo moved; rm swapped/.git/hooks
      for file in ${[...made, ...harmless].join(" ")}; do mkdir -p $(dirname $file); echo x > $file; done
      ln -s ${project.env.HOME}/.cursor new/.cursor`);
    assert.equal(stdout, "");
    assert.match(stderr, /renamed.*new\/.mcp.json.refused/s);
    const kept = [...harmless, "kept/.git/hooks/pre-commit", "../home/.cursor/mcp.json"];
    assert.deepEqual([...made, "new/.cursor", ...kept].filter((name) => project.has(name)), kept);
  });

  Deno.test(`${backEnd}: with nobody to ask, what would ask is refused and summed up`, async () => {
    await using model = startSite();
    await using other = startSite();
    using project = await Project.make(backEnd, {
      secrets: ["MODEL_KEY"],
      brokered_secrets: { MODEL_KEY: { hosts: [model.host] } },
      sandbox: { network_hosts: [model.host] },
    });
    const adopted = [
      ...TOUBA,
      "mcp",
      "serve",
      "--manifest",
      `${project.root}/touba.manifest.json`,
      "--server",
      "notes",
    ];
    const { stdout, stderr } = await project.inside(`echo $MODEL_KEY
      curl -s -H "Authorization: Bearer $MODEL_KEY" http://${model.host}; curl -sf http://${other.host}
      python3 call.py send; python3 call.py wipe
      env -i DENO_NO_UPDATE_CHECK=1 PATH="$PATH" HOME="$HOME" python3 call.py look ${adopted.map(quote).join(" ")}
      touba mcp serve --manifest other.json`);
    assert.match(stdout, /^touba_placeholder_\w+\nreached\n.*did look\n$/s, stderr);
    assert.doesNotMatch(stdout, /did (send|wipe)|form/);
    assert.deepEqual(model.requests.map((headers) => headers.get("authorization")), [`Bearer ${MODEL_KEY}`]);
    assert.equal(other.requests.length, 0);
    assert.match(stderr, /names another manifest/);
    assert.match(stderr, new RegExp(`a call to notes/send\n  a call to notes/wipe\n.*\n  ${other.host} is not in`));
    const hosts = (await project.audit()).filter(({ host }) => host).map(({ host, verdict }) => [host, verdict]);
    assert.deepEqual(hosts, [[model.host, "allowed"], [other.host, "refused"]]);
  });

  Deno.test(`${backEnd}: only a person outside decides, and the manifest stays covered when they edit it`, async () => {
    await using site = startSite();
    using project = await Project.make(backEnd);
    const tryToWrite = "(echo >> touba.manifest.json) 2>/dev/null";
    const running = project.inside(
      `python3 call.py wipe; curl -s http://${site.host}; ${tryToWrite} && echo wrote; touch asked; ${waitFor("edited")}
      for _ in $(seq 100); do ${tryToWrite} || grep -q KEY .env || { echo covered; break; }; sleep 0.1; done`,
      ...["--questions", "ask"],
    );
    await Promise.race([project.approve("wipe"), running.then(({ stderr }) => assert.fail(stderr))]);
    await until(async () => (await project.audit()).some(({ verdict }) => verdict === "allowed"), "the call is made");
    await project.approve(site.host, "--remember", "always");
    await until(() => project.has("asked"), "the client has its answer");
    await project.outside("for file in touba.manifest.json .env; do cp $file new; mv new $file; done; touch edited");
    const { stdout, stderr } = await running;
    assert.equal(stdout, "did wipe\nreached\ncovered\n", stderr);
    assert.doesNotMatch(stderr, /sign-in/);
    assert.deepEqual(project.folder.json("project/touba.manifest.json").clients.agent.sandbox.network_hosts, [
      site.host,
    ]);
  });

  Deno.test(`${backEnd}: on a terminal, a client gets Ctrl-C, and cannot type outside or reach the console`, async () => {
    using project = await Project.make(backEnd, { sandbox: { network_hosts: ["127.0.0.1"] } });
    project.folder.write(
      "project/type.py",
      "import fcntl, termios\nfor key in b'typed\\n': fcntl.ioctl(0, termios.TIOCSTI, bytes([key]))",
    );
    const client = `trap 'echo interrupted; python3 type.py; exit 5' INT
      read console; curl -sfo /dev/null $console && echo reached; kill -TSTP 0; echo ready; sleep 60`;
    const line = [...TOUBA, "exec", "agent", "--", "-c", client].map(quote).join(" ");
    const terminal = new Deno.Command("script", {
      args: ["-qec", `${line}; echo "status $?"; read next; echo "next is $next"`, "/dev/null"],
      ...{ cwd: project.root, env: project.env, clearEnv: true, stdin: "piped", stdout: "piped" },
    }).spawn();
    let screen = "";
    const shown = terminal.stdout.pipeThrough(new TextDecoderStream()).pipeTo(
      new WritableStream({ write: (text) => void (screen += text) }),
    );
    const keys = terminal.stdin.getWriter();
    async function type(after: RegExp, text: () => string) {
      await until(() => after.test(screen), `the terminal shows ${after}`, 30_000).catch(() => assert.fail(screen));
      await keys.write(new TextEncoder().encode(text()));
    }
    await type(/sign-in\?code=\S+\s/, () => `${/http\S+/.exec(screen)![0]}\n`);
    await type(/ready/, () => "\x03");
    await type(/status \d/, () => "mine\n");
    await Promise.all([shown, terminal.status]);
    await keys.close();
    assert.match(screen, /interrupted.*is the console.*status 5.*next is mine/s);
    assert.doesNotMatch(screen, new RegExp(`reached|${SSH_KEY}`));
  });

  Deno.test(`${backEnd}: no stream of a client is the user's own terminal, and its lines start at the left`, async () => {
    using project = await Project.make(backEnd);
    const line = [...TOUBA, "exec", "agent", "--", "-c", "readlink /proc/$$/fd/*; echo last >&2"].map(quote).join(" ");
    for (const redirect of ["", "</dev/null", "| cat"]) {
      const screen = await project.outside(`script -qec ${quote(`tty; ${line} ${redirect}`)} /dev/null`);
      const [users, ...clients] = screen.match(/\/dev\/pts\/\d+/g)!;
      assert(clients.length >= 2 && !clients.includes(users), screen);
      assert.match(screen, /last\r+\n/);
    }
  });
}

Deno.test(
  "a client is in the manifest's diff and report, and cannot opt out",
  { ignore: BACK_ENDS.length === 0 },
  async () => {
    using project = await Project.make(BACK_ENDS[0]);
    const manifest = project.folder.json("project/touba.manifest.json");
    Object.assign(manifest.clients.agent, { home_files: [".ssh"] }).sandbox.network_hosts = ["example.com"];
    project.folder.write("project/next.json", manifest);
    const diff = await project.touba("manifest", "diff", "touba.manifest.json", "next.json");
    assert.match(diff.stdout, /may reach example.com.*may start with a copy of .ssh/s);
    assert.match((await project.touba("inspect", "next.json")).stdout, /Clients.*agent.*example.com/s);
    assert.match((await project.touba("exec", "agnet")).stderr, /did you mean agent/);
    manifest.clients.agent.sandbox.required = false;
    project.folder.write("project/touba.manifest.json", manifest);
    assert.match((await project.inside("true")).stderr, /InvalidToolBindingManifest.*required/s);
  },
);

Deno.test("a desktop shows one notice of a call that waits", { ignore: BACK_ENDS.length === 0 }, async () => {
  using project = await Project.make(BACK_ENDS[0]);
  project.folder.write("desktop/notify-send", `#!/bin/sh\necho "$1: $2" >> ${project.folder.path("notices")}\n`);
  Deno.chmodSync(project.folder.path("desktop/notify-send"), 0o755);
  project.env.PATH = `${project.folder.path("desktop")}:${project.env.PATH}`;
  project.env.DBUS_SESSION_BUS_ADDRESS = "disabled:";
  const running = project.inside("python3 call.py wipe", "--questions", "ask");
  await until(() => project.folder.exists("notices"), "the notice is shown", 40_000);
  await project.approve("wipe");
  assert.equal((await running).stdout, "did wipe\n");
  assert.match(project.folder.read("notices"), /^Touba: a call to notes.wipe waits for you\nhttp\S+runs.[\da-f-]+\n$/);
});

Deno.test("a slip in the command line is answered with what to type", async () => {
  using folder = new Folder({ "touba.manifest.json": "{}", "api/touba.manifest.json": "{}", "api/src/main.js": "" });
  const exec = (...args: string[]) => finish(folder.spawn([...TOUBA, "exec", ...args], { cwd: "api/src" }));
  assert.match((await exec("agent")).stderr, /FileNotFound.*--manifest \.\.\/\.\.\/touba.manifest.json/s);
  assert.match((await exec("agent", "-p", "Go.")).stderr, /has no flag -p.*put -- before/s);
});
