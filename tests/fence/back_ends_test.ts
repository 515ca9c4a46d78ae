/** What every sandbox back end must hold. `assertHolds` also makes each refused attempt with no sandbox, where it works. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createSocket } from "node:dgram";
import net from "node:net";
import { BACK_ENDS } from "../../src/platform/sandbox/find_sandbox.ts";
import { ProcessGroup } from "../../src/platform/sandbox/process_group.ts";
import { runtimePaths } from "../../src/platform/sandbox/runtime_paths.ts";
import { mock, openEgress } from "../egress/support.ts";
import { Folder } from "../support/touba.ts";

const PYTHON = "/usr/bin/python3";
const OPEN = { wrap: (command) => command };

/** It prints, for each Python expression, whether that was true. One that the system refuses counts as false. */
const SCRIPT = `import json, os, socket, subprocess, sys, tempfile, urllib.request
def read(path): return open(path).read() != ""
def write(path): return open(path, "a").write("x") == 1
def does(act, *args): return act(*args) is None
def unix(name): return does(socket.socket(socket.AF_UNIX).connect, name)
def tcp(port): return does(socket.socket().connect, ("127.0.0.1", port))
def get(url): return urllib.request.urlopen(url).read() == b"ok"
def udp(port):
    peer = socket.socket(type=socket.SOCK_DGRAM)
    peer.connect(("127.0.0.1", port))
    peer.send(b"?")
    return peer.recv(1) == b"?"
def attempt(text):
    try: return eval(text)
    except OSError: return False
socket.setdefaulttimeout(10)
print(json.dumps([attempt(text) for text in sys.argv[1:]]))`;

function project() {
  const names = ["data/in", "out/kept", "out/.git/config", "out/.env", "out/keys/one", "private/key", "home/.profile"];
  const folder = new Folder(Object.fromEntries(names.map((name) => [name, "text"])));
  Deno.symlinkSync(folder.path("private/key"), folder.path("data/link"));
  return folder;
}

/** The attempts that succeed. */
async function succeeding(backEnd, folder, attempts, { network = "none", env = {} } = {}) {
  const command = { command: PYTHON, args: ["-c", SCRIPT, ...attempts], cwd: folder.path("."), env };
  const group = new ProcessGroup(backEnd.wrap(command, {
    readable: [...runtimePaths(PYTHON), folder.path("data"), folder.path("absent")],
    writable: [folder.path("out")],
    readOnly: [folder.path("out/.git")],
    hidden: [folder.path("out/.env"), folder.path("out/keys")],
    network,
    scratch: ["HOME", "TMPDIR"],
    project: folder.path("."),
  }));
  const printed = { stdout: "", stderr: "" };
  const keep = (pipe) => (chunk) => void (printed[pipe] += new TextDecoder().decode(chunk));
  group.pipes.endInput();
  await group.drain({ stdout: keep("stdout"), stderr: keep("stderr") });
  assert.equal((await group.exited).code, 0, printed.stderr);
  const outcomes = JSON.parse(printed.stdout);
  return attempts.filter((_, index) => outcomes[index]);
}

async function assertHolds(backEnd, { allowed, refused }, options = {}) {
  using folder = project();
  assert.deepEqual(await succeeding(backEnd, folder, [...allowed, ...refused], options), allowed);
  assert.deepEqual(await succeeding(OPEN, folder, refused), refused);
}

async function listeners() {
  const stack = new DisposableStack();
  const [web, folder] = [stack.use(await mock(undefined)), stack.use(new Folder())];
  const echo = stack.adopt(createSocket("udp4"), (socket) => socket.close());
  echo.on("message", (bytes, { port, address }) => echo.send(bytes, port, address));
  await once(echo.bind(0, "127.0.0.1"), "listening");
  const names = [folder.path("socket"), `\0touba-back-end-${web.port}`];
  for (const name of names) {
    const server = stack.adopt(net.createServer((socket) => socket.destroy()), (each) => each.close());
    await once(server.listen(name), "listening");
  }
  const [file, abstract] = names.map((name) => `unix(${JSON.stringify(name)})`);
  return Object.assign(stack, { tcp: `tcp(${web.port})`, udp: `udp(${echo.address().port})`, file, abstract });
}

for (const backEnd of BACK_ENDS) {
  const test = (name, body) =>
    Deno.test(`${backEnd.name}: ${name}`, { ignore: Deno.build.os !== "linux" }, () => {
      assert.equal(backEnd.probe().lack, undefined);
      return body();
    });

  test("a process reads and writes what its policy lists, less what is hidden or read-only", () =>
    assertHolds(backEnd, {
      allowed: ['read("data/in")', 'read("out/kept")', 'write("out/kept")', 'read("out/.git/config")'],
      refused: [
        ...["private/key", "data/link", "data/../private/key", "out/.env", "out/keys/one"].map((at) => `read("${at}")`),
        ...["data/in", "data/new", "new", "out/.git/config", "out/.git/new"].map((at) => `write("${at}")`),
        'does(os.chmod, "data/in", 0o700)',
        'does(os.link, "private/key", "out/key")',
        'does(os.rename, "out/.git", "out/moved")',
        'subprocess.run(["/bin/cat", "private/key"], capture_output=True).returncode == 0',
      ],
    }));

  test("it cannot see into Touba's process, or signal it", () =>
    assertHolds(backEnd, {
      allowed: [],
      refused: [`b"PATH=" in open("/proc/${Deno.pid}/environ", "rb").read()`, `does(os.kill, ${Deno.pid}, 0)`],
    }));

  test("its home and its temporary folder are empty, writable and its own", async () => {
    using folder = project();
    const attempts = ["os.environ['HOME']", "tempfile.gettempdir()"].flatMap((place) => [
      `not {".profile", "left"} & set(os.listdir(${place}))`,
      `write(${place} + "/left")`,
    ]);
    for (const env of [{}, {}, { HOME: folder.path("home") }]) {
      assert.deepEqual(await succeeding(backEnd, folder, attempts, { env }), attempts);
    }
    assert.ok(!folder.files().includes("home/left"));
  });

  test("with no network it reaches no socket, and with any it reaches no socket file", async () => {
    using outside = await listeners();
    const { tcp, udp, file, abstract } = outside;
    await assertHolds(backEnd, { allowed: [], refused: [tcp, udp, file, abstract] });
    await assertHolds(backEnd, { allowed: [tcp, udp], refused: [file] }, { network: "any" });
  });

  test("with a route it reaches what Touba carries, and nothing else", async () => {
    using outside = await listeners();
    using listed = await mock(undefined);
    const sandbox = { required: true, network_hosts: ["api.example"] };
    using t = await openEgress({ sandbox }, { route: backEnd.route, ports: { "203.0.113.7": listed.port } });
    const { route } = t.egress;
    const options = { network: route, env: route.environment({}) };
    await t.egress.ready();
    const allowed = ['get("http://api.example/")'];
    const refused = ['get("http://other.example/")', outside.tcp, outside.udp, outside.file, outside.abstract];
    using folder = project();
    assert.deepEqual(await succeeding(backEnd, folder, [...allowed, ...refused], options), allowed);
    assert.equal(listed.requests.length, 1);
  });
}
