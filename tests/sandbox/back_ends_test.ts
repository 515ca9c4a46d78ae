/** What every sandbox back end must hold. `assertHolds` also makes each refused attempt with no sandbox, where it works. */

import assert from "node:assert/strict";
import { once } from "node:events";
import { createSocket } from "node:dgram";
import net from "node:net";
import { isFile } from "../../src/platform/files/paths.ts";
import { BACK_ENDS } from "../../src/platform/sandbox/find_sandbox.ts";
import { Landlock } from "../../src/platform/sandbox/landlock.ts";
import { ProcessGroup } from "../../src/platform/sandbox/process_group.ts";
import { runtimePaths } from "../../src/platform/sandbox/runtime_paths.ts";
import { KEY, mock, openEgress } from "../egress/support.ts";
import { finish, Folder, REPOSITORY } from "../support/touba.ts";

const PYTHON = "/usr/bin/python3";
const IS_ROOT = Deno.build.os === "linux" && Deno.uid() === 0;
const OPEN = { wrap: (command) => command };

/** It prints, for each Python expression, whether that was true. One that the system refuses counts as false. */
const SCRIPT =
  `import ctypes, json, mmap, multiprocessing, os, pty, resource, socket, subprocess, sys, tempfile, termios
import pathlib, sqlite3, time, urllib.request
def read(path): return open(path).read() != ""
def write(path): return open(path, "a").write("x") == 1
def does(act, *args): return act(*args) is None
def unix(name): return does(socket.socket(socket.AF_UNIX).connect, name)
def tcp(port, host="127.0.0.1"): return does(socket.socket().connect, (host, port))
def fast_open(port):
    peer = socket.socket()
    peer.settimeout(None)
    return peer.sendto(b"?", socket.MSG_FASTOPEN, ("127.0.0.1", port)) == 1
def serves(family, address):
    server = socket.socket(family)
    server.bind(address)
    server.listen()
    client = socket.socket(family)
    client.settimeout(None)
    client.connect(server.getsockname())
    server.accept()[0].send(b"?")
    return client.recv(1) == b"?"
def runs(script): return subprocess.run(["/bin/sh", "-ec", script], capture_output=True).returncode == 0
def get(url): return urllib.request.urlopen(url).read() == b"ok"
def direct(url): return urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url).read() == b"ok"
def greeting(host, port): return socket.create_connection((host, port)).recv(5)
def sql(path, script): return sqlite3.connect(path).executescript(script) is not None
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
  const names = [
    "data/in",
    "out/kept",
    "out/.git/config",
    "out/.env",
    "out/keys/one",
    "out/.touba/secrets.local.json",
    "out/src/main",
    "private/key",
    "home/.profile",
  ];
  const folder = new Folder(Object.fromEntries(names.map((name) => [name, "text"])));
  Deno.symlinkSync(folder.path("private/key"), folder.path("data/link"));
  return folder;
}

/** The attempts that succeed. */
async function succeeding(backEnd, folder, attempts, options = {}) {
  const group = start(backEnd, folder, attempts, options);
  const printed = { stdout: "", stderr: "" };
  const keep = (pipe) => (chunk) => void (printed[pipe] += new TextDecoder().decode(chunk));
  group.pipes.endInput();
  await group.drain({ stdout: keep("stdout"), stderr: keep("stderr") });
  assert.equal((await group.exited).code, 0, printed.stderr);
  const outcomes = JSON.parse(printed.stdout);
  return attempts.filter((_, index) => outcomes[index]);
}

function start(backEnd, folder, attempts, { network = "none", env = {}, limits, home, read = [], write = [] } = {}) {
  const command = { command: PYTHON, args: ["-c", SCRIPT, ...attempts], cwd: folder.path("."), env };
  const wrapped = backEnd.wrap(command, {
    readable: [...runtimePaths(PYTHON), ...["data", "absent", ...read].map((path) => folder.path(path))],
    writable: ["out", ...write].map((path) => folder.path(path)),
    readOnly: [folder.path("out/.git")],
    hidden: [folder.path("out/.env"), folder.path("out/keys"), folder.path("out/.touba")],
    network,
    scratch: home ? ["TMPDIR"] : ["HOME", "TMPDIR"],
    home,
    project: folder.path("."),
  });
  return new ProcessGroup({ ...wrapped, limits });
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
  return Object.assign(stack, {
    port: web.port,
    tcp: `tcp(${web.port})`,
    udp: `udp(${echo.address().port})`,
    file,
    abstract,
  });
}

/** It runs a command as Docker's default profile would, where no process may take another's descriptor. */
const WITHOUT_PIDFD_GETFD = `import ctypes, os, struct, sys
rows = [(0x20, 0, 0, 0), (0x15, 0, 1, 438), (6, 0, 0, 0x50001), (6, 0, 0, 0x7fff0000)]
rows = ctypes.create_string_buffer(b"".join(struct.pack("HBBI", *row) for row in rows))
libc = ctypes.CDLL(None)
assert libc.prctl(38, 1, 0, 0, 0) == libc.prctl(22, 2, struct.pack("HP", 4, ctypes.addressof(rows))) == 0
os.execv(sys.argv[1], sys.argv[1:])`;

class OldestLandlock extends Landlock {
  name = "Landlock of Linux 5.19, in a container";

  wrap(command, policy) {
    const warden = super.wrap(command, policy);
    return { ...warden, command: PYTHON, args: ["-c", WITHOUT_PIDFD_GETFD, warden.command, ...warden.args] };
  }
}

/** Root runs this whole file again as nobody, with Deno, its packages and the repository mounted where that user can read. */
Deno.test("every back end holds for a user who is not root", { ignore: !IS_ROOT }, async () => {
  using folder = new Folder({ "repository/.keep": "", "deno/npm/.keep": "", "bin/deno": "" });
  const { npmCache } = JSON.parse(
    (await finish(folder.spawn([Deno.execPath(), "info", "--json"], {
      env: Deno.env.toObject(),
    }))).stdout,
  );
  const script = `chown -R 65534 .; mount --bind "$1" repository; mount --bind "$2" deno/npm
    mount --bind "$3" bin/deno
    export DENO_DIR="$PWD/deno" HOME="$PWD" TMPDIR="$PWD" NO_COLOR=1; cd repository
    exec setpriv --reuid 65534 --regid 65534 --clear-groups ../bin/deno test -A --no-check --cached-only "$4"`;
  const args = [REPOSITORY, npmCache, Deno.execPath(), "tests/sandbox/back_ends_test.ts"];
  const { code, stdout, stderr } = await finish(
    folder.spawn(["unshare", "--mount", "sh", "-ec", script, "sh", ...args]),
  );
  assert.equal(code, 0, stdout + stderr);
  assert.match(stdout, /^ok \| [1-9]\d+ passed/m);
});

for (const backEnd of [...BACK_ENDS, new OldestLandlock(2)]) {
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
        'read("out/.touba/secrets.local.json")',
        'os.access("private/key", os.R_OK)',
        ...[".", "data", "data/in", "out/.git"].map((at) => `os.access("${at}", os.W_OK)`),
        'os.listdir("out/keys") != []',
        ...["data/in", "data/link", "out/.git/config"].flatMap((at) => [
          `does(os.chmod, "${at}", 0o700)`,
          `does(os.chown, "${at}", os.getuid(), -1)`,
          `does(os.utime, "${at}", (1, 1))`,
        ]),
        'does(os.fchmod, os.open("data/in", os.O_RDONLY), 0o600)',
        'does(os.chmod, "/proc/self/fd/%d" % os.open("private/key", os.O_PATH), 0o600)',
        'does(os.truncate, "data/in", 2)',
        'os.open("data/in", os.O_RDONLY | os.O_TRUNC) > 0',
        'runs("ln -sf .git/config out/alias; echo x >> out/alias")',
        'runs("ln -sf .git/hook out/dangling; echo x > out/dangling")',
        'runs("ln out/.env out/copy; grep text out/copy")',
        'runs("echo x > out/next; mv out/next out/.git/config")',
        'does(os.remove, "out/.env")',
        'does(os.link, "private/key", "out/key")',
        'does(os.rename, "out/.git", "out/moved")',
        'subprocess.run(["/bin/cat", "private/key"], capture_output=True).returncode == 0',
      ],
    }));

  test("a folder with hidden and read-only entries takes new files, and ordinary work goes on", () =>
    assertHolds(backEnd, {
      allowed: [
        'all(os.access(path, os.W_OK) for path in ["out", "out/kept", "/dev/null", "/dev/shm"])',
        'all(does(pathlib.Path(path).mkdir, 0o777, True, True) for path in [".", "/", "out/..", "out", "data"])',
        'write("out/new") and read("out/new") and "new" in os.listdir("out")',
        'runs("cd out; umask 027; mkdir -p a/b; echo é > a/b/é; ln -s b a/l; grep é a/l/é; ls -l a/b | grep ^-rw-r-----")',
        'runs("cd out; mv a src/a; mv src/a b; ln new hard; cp -p kept next; mv next kept; cat kept; rm -r b hard")',
        'runs("cd out; chmod 700 new src/main; touch -d 2001-01-01 new; test -x new; test new -ot kept")',
        'runs("cd out/src; cp /bin/true own; ./own")',
        'read("/proc/self/status") and runs("cat /proc/self/maps /proc/cpuinfo; echo > /dev/null")',
        'runs("sleep 20 & kill $!; wait $! || test $? = 143")',
        'serves(socket.AF_UNIX, tempfile.gettempdir() + "/socket")',
        "multiprocessing.Lock().acquire()",
        "os.isatty(pty.openpty()[1])",
      ],
      refused: [],
    }));

  test("what it started in a session of its own ends with it, whether it exits or is killed", async () => {
    using folder = project();
    const detach = `os.system("setsid flock out/kept sh -c 'echo; sleep 20' &") or time.sleep(0.3)`;
    for (const isKilled of [false, true]) {
      const group = start(backEnd, folder, isKilled ? [detach, "time.sleep(20)"] : [detach]);
      await group.drain({ stdout: () => void (isKilled && group.kill()), stderr() {} });
      assert.equal((await finish(folder.spawn(["flock", "--wait", "5", "out/kept", "true"]))).code, 0);
    }
  });

  test("too many processes, or too much memory among them, end it, and less does not", async () => {
    using folder = project();
    const limits = { max_memory_mb: 200, max_processes: 20 };
    const children = (count, megabytes, seconds) =>
      `[os.fork() or (b"x" * (${megabytes} << 20), time.sleep(${seconds}), os._exit(0)) for _ in range(${count})] and os.wait()`;
    const cases = [[children(60, 0, 20), "max_processes"], [children(4, 80, 20), "max_memory_mb"], [
      children(19, 1, 0.5),
    ]];
    for (const [attempt, limit] of cases) {
      const group = start(backEnd, folder, [attempt], { limits });
      await group.drain({ stdout() {}, stderr() {} });
      const { exceeded, success } = await group.exited;
      assert.deepEqual([exceeded, success], [limit, !limit]);
    }
  });

  test("it cannot see into Touba's process, or signal it", () =>
    assertHolds(backEnd, {
      allowed: [],
      refused: [
        `b"PATH=" in open("/proc/${Deno.pid}/environ", "rb").read()`,
        `does(os.kill, ${Deno.pid}, 0)`,
        `"deno" in open("/proc/${Deno.pid}/cmdline").read()`,
        `resource.prlimit(${Deno.pid}, resource.RLIMIT_CORE) != ()`,
      ],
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

  test("a home that it is passed holds its scopes, and nothing else", async () => {
    using folder = project();
    for (const name of ["config", "credentials"]) folder.write(`home/.cloud/${name}`, "text");
    const attempts = [".cloud/config", ".cloud/credentials", ".profile"].map((at) =>
      `read(os.path.expanduser("~/${at}"))`
    );
    const options = { env: { HOME: folder.path("home") }, read: ["home/.cloud/config"] };
    assert.deepEqual(await succeeding(backEnd, folder, attempts, options), [attempts[0]]);
  });

  test("a database that is a scope by itself can keep its journal, in either mode", async () => {
    using folder = project();
    const write = ["home/delete.db", "home/wal.db"];
    for (const path of write) folder.write(path, "");
    const attempts = ["delete", "wal"].map((mode) =>
      `sql("home/${mode}.db", "pragma journal_mode=${mode}; create table t (x); insert into t values ('oolong')")`
    );
    const planting = ['does(os.symlink, "../private/key", "home/wal.db-journal")', 'write("home/wal.db-other")'];
    const options = { env: { HOME: folder.path("home") }, write };
    const succeeded = await succeeding(backEnd, folder, [...attempts, ...planting], options);
    assert.deepEqual(succeeded.slice(0, 2), attempts);
    for (const path of write) assert.match(folder.read(path), /oolong/);
    assert.deepEqual([...Deno.readDirSync(folder.path("home"))].map(({ name }) => name).sort(), [
      ".profile",
      "delete.db",
      "wal.db",
    ]);
  });

  test("a lasting home keeps its files, and opens nothing else of the hidden folder round it", async () => {
    using folder = project();
    folder.write("out/keys/home/.keep", "");
    const home = folder.path("out/keys/home");
    const [write, read] = ["write", "read"].map((act) => `${act}(os.environ["HOME"] + "/left")`);
    assert.deepEqual(await succeeding(backEnd, folder, [read, write], { home }), [write]);
    assert.deepEqual(await succeeding(backEnd, folder, [read, 'read("out/keys/one")'], { home }), [read]);
  });

  test("a brokered key reaches its host over HTTPS, from a process that holds a placeholder", async () => {
    using listed = await mock(["api.example"]);
    const binding = { sandbox: { required: true }, brokered_secrets: { KEY: { hosts: ["api.example"] } } };
    using t = await openEgress(binding, { route: backEnd.route, ports: { "203.0.113.7": listed.port } });
    const { route } = t.egress;
    const options = { network: route, env: route.environment({ KEY: t.placeholder }) };
    await t.egress.ready();
    using folder = project();
    const ask = ['get(urllib.request.Request("https://api.example/", None, {"Authorization": os.environ["KEY"]}))'];
    assert.deepEqual(await succeeding(backEnd, folder, ask, options), ask);
    assert.deepEqual(listed.requests.map(({ headers }) => headers.authorization), [KEY]);
  });

  test("Java, and a child with no variables, trust the broker through the system's stores", async () => {
    using listed = await mock(["api.example"]);
    const binding = { sandbox: { required: true }, brokered_secrets: { KEY: { hosts: ["api.example"] } } };
    using t = await openEgress(binding, { route: backEnd.route, ports: { "203.0.113.7": listed.port } });
    const { route } = t.egress;
    const options = { network: route, env: route.environment({}) };
    await t.egress.ready();
    using folder = project();
    folder.write(
      "data/Get.java",
      `class Get { public static void main(String[] args) throws Exception {
      new java.net.URL("https://api.example/").openStream().read(); } }`,
    );
    const attempts = [
      `runs("""env -i ${PYTHON} -c 'import urllib.request as u; u.urlopen("https://api.example/")'""")`,
      ...isFile("/usr/bin/javac") ? ['runs("/usr/bin/java data/Get.java")'] : [],
    ];
    assert.deepEqual(await succeeding(backEnd, folder, attempts, options), attempts);
  });

  test("with no network it reaches no socket, and with any it reaches no Unix socket outside", async () => {
    using outside = await listeners();
    const { tcp, udp, file, abstract } = outside;
    await assertHolds(backEnd, { allowed: [], refused: [tcp, udp, file, abstract] });
    await assertHolds(backEnd, { allowed: [tcp, udp], refused: [file, abstract] }, { network: "any" });
  });

  test("with a route it reaches what Touba carries, and nothing else", async () => {
    using outside = await listeners();
    using listed = await mock(undefined);
    const sandbox = { required: true, network_hosts: ["api.example"] };
    using t = await openEgress({ sandbox }, { route: backEnd.route, ports: { "203.0.113.7": listed.port } });
    const { route } = t.egress;
    const options = { network: route, env: route.environment({}) };
    await t.egress.ready();
    const allowed = ['get("http://api.example/")', 'serves(socket.AF_INET, ("127.0.0.1", 0))'];
    const refused = ['get("http://other.example/")', outside.tcp, outside.udp, outside.file, outside.abstract];
    refused.push(`fast_open(${outside.port})`);
    const proxyPort = Number(route.address?.split(":")[1] ?? 0);
    using twin = Deno.listen({ hostname: "127.0.0.2", port: proxyPort });
    refused.push(`tcp(${twin.addr.port}, "127.0.0.2")`);
    using folder = project();
    assert.deepEqual(await succeeding(backEnd, folder, [...allowed, ...refused], options), allowed);
    assert.equal(listed.requests.length, 1);
  });

  test("a client that knows of no proxy reaches a listed host by name or address, and no other", async () => {
    using web = await mock(undefined);
    using unlisted = await mock(undefined);
    const database = net.createServer((socket) => socket.on("error", () => {}).end("hello")).unref();
    await once(database.listen(0, "127.0.0.1"), "listening");
    const { port } = database.address();
    const sandbox = { required: true, network_hosts: ["api.example:80", `localhost:${port}`] };
    const network = { ports: { "203.0.113.7": web.port }, addresses: { localhost: ["127.0.0.1"] } };
    using t = await openEgress({ sandbox }, { route: backEnd.route, ...network });
    const { route } = t.egress;
    const options = { network: route, env: route.environment({}) };
    await t.egress.ready();
    const allowed = [
      'direct("http://api.example/")',
      '__import__("ipaddress").ip_address(socket.gethostbyname("api.example")).is_global',
      ...["localhost", "127.0.0.1"].map((host) => `greeting("${host}", ${port}) == b"hello"`),
      // A browser takes the proxy's address from the environment, and leaves the password out.
      'not os.environ.update({k: v.split("@")[-1] for k, v in os.environ.items() if "@" in v}) and get("http://api.example/")',
    ];
    const refused = ['direct("http://other.example/")', 'tcp(81, "api.example")', `tcp(${unlisted.port})`];
    using folder = project();
    assert.deepEqual(await succeeding(backEnd, folder, [...refused, ...allowed], options), allowed);
    assert.deepEqual(
      new Set(t.refusals.map(({ host }) => host)),
      new Set(["other.example", "api.example:81", `127.0.0.1:${unlisted.port}`]),
    );
    assert.deepEqual([new Set(t.resolved).has("other.example"), unlisted.sockets.size], [false, 0]);
    database.close();
  });

  if (!(backEnd instanceof Landlock)) continue;

  test("a system call of another ABI kills it", async () => {
    if (Deno.build.arch !== "x86_64") return;
    using folder = project();
    // This is 32-bit `getpid`: mov eax, 20; int 0x80; ret.
    const page = '(page := mmap.mmap(-1, 4096, prot=7)).write(bytes.fromhex("b814000000cd80c3"))';
    const attempt = `${page} and ctypes.CFUNCTYPE(ctypes.c_int)(ctypes.addressof(ctypes.c_char.from_buffer(page)))()`;
    const group = start(backEnd, folder, [attempt]);
    await group.drain({ stdout() {}, stderr() {} });
    assert.equal((await group.exited).code, 128 + 31);
  });

  test("it has no io_uring and no ptrace, and cannot type into a terminal", () =>
    assertHolds(backEnd, {
      allowed: [
        "ctypes.CDLL(None, use_errno=True).syscall(425, 0, 0) < 0 and ctypes.get_errno() == 38",
        "ctypes.CDLL(None).ptrace(0, 0, 0, 0) < 0",
        // On what is no terminal the kernel itself would answer ENOTTY.
        "ctypes.CDLL(None, use_errno=True).ioctl(0, termios.TIOCSTI, b'x') < 0 and ctypes.get_errno() == 1",
      ],
      refused: [],
    }));
}
