import assert from "node:assert/strict";
import { once } from "node:events";
import net from "node:net";
import { planLaunch } from "../../src/platform/sandbox/plan_launch.ts";
import { ProcessGroup } from "../../src/platform/sandbox/process_group.ts";
import { Bench, handler, isRunning } from "../handlers/bench.ts";
import { until } from "../support/touba.ts";
import { KEY, mock, openEgress, readAll } from "./support.ts";

const onLinux = { ignore: Deno.build.os !== "linux" };
const PYTHON = "/usr/bin/python3";

const ATTEMPTS = `import json, socket, sys

def reach(host, port):
    with socket.create_connection((host, port)) as peer:
        peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        return peer.makefile("rb").read()[-2:].decode() or "closed"

def own(port):
    with socket.create_server(("127.0.0.1", port)), socket.create_connection(("localhost", port)):
        return "ok"

def abstract(name):
    socket.socket(socket.AF_UNIX).connect("\\0" + name)
    return "ok"

def attempt(name, *args):
    try:
        return globals()[name](*args)
    except OSError as error:
        return type(error).__name__
`;

function start({ egress, bound }) {
  const group = new ProcessGroup(planLaunch(bound, { route: egress.route }));
  const printed = { stdout: "", stderr: "" };
  const keep = (pipe) => (chunk) => void (printed[pipe] += new TextDecoder().decode(chunk));
  return { group, printed, drained: group.drain({ stdout: keep("stdout"), stderr: keep("stderr") }) };
}

Deno.test("a sandboxed program reaches the listed hosts and ports, with no setting of its own", onLinux, async () => {
  using server = await mock(undefined);
  const abstract = net.createServer();
  await once(abstract.listen(`\0touba-test-${server.port}`), "listening");
  const [LISTED, NO_NAME, NO_PORT] = ["ok", "gaierror", "ConnectionRefusedError"];
  const table = [
    [["reach", "db.example", 5432], LISTED],
    [["reach", "DB.example.", 5432], LISTED],
    [["reach", "db.example", 5433], NO_PORT],
    [["reach", "eu.api.example", 80], LISTED],
    [["reach", "a.b.api.example", 41234], LISTED],
    [["reach", "api.example", 80], NO_NAME],
    [["reach", "elsewhere.example", 443], NO_NAME],
    [["reach", "inside.api.example", 80], "closed"],
    [["reach", "203.0.113.9", 7000], LISTED],
    [["reach", "2001:db8::9", 7000], LISTED],
    [["reach", "203.0.113.7", 5432], NO_PORT],
    [["reach", "localhost", 8080], LISTED],
    [["reach", "localhost", server.port], NO_PORT],
    [["own", 8080], "ok"],
    [["abstract", `touba-test-${server.port}`], NO_PORT],
  ];
  const script = `${ATTEMPTS}\nprint(json.dumps([attempt(*row) for row in json.loads(sys.argv[1])]))`;
  using t = await openEgress({
    handler: handler(PYTHON, ["-c", script, JSON.stringify(table.map(([attempt]) => attempt))]),
    sandbox: {
      required: true,
      network_hosts: ["db.example:5432", "*.api.example", "203.0.113.9", "[2001:db8::9]:7000", "localhost:8080"],
    },
  }, {
    route: "relay",
    addresses: { "inside.api.example": ["10.0.0.5"] },
    ports: Object.fromEntries(
      ["203.0.113.7", "203.0.113.9", "2001:db8::9", "127.0.0.1"].map((each) => [each, server.port]),
    ),
  });
  const { group, printed, drained } = start(t);
  group.pipes.endInput();
  await drained;
  abstract.close();
  const outcomes = JSON.parse(printed.stdout || "[]").map((each) => each === "ConnectionResetError" ? "closed" : each);
  assert.deepEqual(table.map(([attempt], at) => [attempt, outcomes[at]]), table, printed.stderr);
  assert.deepEqual(
    new Set(t.resolved),
    new Set(["db.example", "eu.api.example", "a.b.api.example", "inside.api.example"]),
  );
  assert.deepEqual([...new Set(t.refusals.map(({ host, reason }) => `${host} ${reason}`))], [
    "db.example:5433 not_listed",
    "api.example not_listed",
    "elsewhere.example not_listed",
    "inside.api.example:80 private_address",
    "203.0.113.7:5432 not_listed",
    `127.0.0.1:${server.port} not_listed`,
  ]);
});

/** A `keep_alive` handler that answers with the value of the Python expression that it is given. */
function evaluator(binding) {
  const source = `${ATTEMPTS}
import glob, os, urllib.request
def read(path):
    try:
        return open(path, errors="replace").read()
    except OSError:
        return ""
marker = os.environ["TOUBA_FRAME_MARKER"]
print(marker + "?", flush=True)
for line in sys.stdin:
    print(marker + "=" + json.dumps({"ok": True, "value": eval(json.loads(line)["arguments"]["input"])}), flush=True)
`;
  return new Bench({
    files: { "handlers/work.py": source },
    binding: {
      handler: handler(PYTHON, ["handlers/work.py", "--key={KEY}"], {
        keep_alive: true,
        variables: { ALSO: "a {KEY}" },
      }),
      grants: ["network", "secret_read"],
      secrets: ["KEY"],
      ...binding,
    },
  });
}

Deno.test("the handler holds a placeholder, no capability and no key, and outlives a rotation", onLinux, async () => {
  using server = await mock(undefined);
  const host = `localhost:${server.port}`;
  await using bench = evaluator({ sandbox: { required: true }, brokered_secrets: { KEY: { hosts: [host] } } });
  bench.secrets = { KEY };
  const [placeholder, also, argument] = await bench.value('[os.environ["KEY"], os.environ["ALSO"], sys.argv[1]]');
  assert.deepEqual([also, argument], [`a ${placeholder}`, `--key=${placeholder}`]);
  const places = ["/proc/*/environ", "/proc/*/cmdline", "/run/**", "/tmp/**", "/etc/*"];
  const seen = await bench.value(
    `"".join(read(p) for g in ${JSON.stringify(places)} for p in glob.glob(g, recursive=True))[:900000]`,
  );
  assert.ok(seen.includes(placeholder) && seen.includes("BEGIN CERTIFICATE"));
  assert.doesNotMatch(seen, /tk_live|PRIVATE KEY|TOUBA_RELAY/);
  assert.deepEqual((await bench.value('read("/proc/self/status")')).match(/^Cap(Prm|Eff):\s0+$/gm)?.length, 2);

  const ask =
    `urllib.request.urlopen(urllib.request.Request("http://${host}/", None, {"Authorization": os.environ["KEY"]})).status`;
  await bench.value(ask);
  await bench.value(ask, { secrets: { KEY: "tk_live_rotated_0123456789" } });
  assert.deepEqual(server.requests.map(({ headers }) => headers.authorization), [KEY, "tk_live_rotated_0123456789"]);
  assert.equal(await bench.value('os.environ["KEY"]'), placeholder);
});

Deno.test("a refused name is reported once, and withheld when it may hold a secret", onLinux, async () => {
  await using bench = evaluator({ sandbox: { required: true, network_hosts: ["api.example"] } });
  bench.secrets = { KEY: "Tb_Test_7Qx9Lm2Vw4" };
  await bench.value('[attempt("reach", "paste.example", 443) for _ in range(3)]');
  await bench.value('attempt("reach", os.environ["KEY"][:9] + "." + os.environ["KEY"][9:] + ".example", 443)');
  assert.deepEqual(bench.refusals, [{ host: "paste.example", reason: "not_listed" }, {
    host: undefined,
    reason: "not_listed",
  }]);
});

Deno.test("without the broker the handler has no network, and without the relay it is gone", onLinux, async () => {
  using server = await mock(undefined);
  const script = `${ATTEMPTS}\nfor line in sys.stdin: print(attempt("reach", "localhost", ${server.port}), flush=True)`;
  using t = await openEgress({
    handler: handler(PYTHON, ["-c", script]),
    sandbox: { required: true, network_hosts: ["localhost"] },
  }, { route: "relay" });
  const { group, printed, drained } = start(t);
  async function attempt() {
    printed.stdout = "";
    group.pipes.write("\n");
    await until(() => printed.stdout.endsWith("\n"), "the handler has tried");
    return printed.stdout.trim();
  }
  assert.equal(await attempt(), "ok");
  t.egress.close();
  assert.equal(await attempt(), "ConnectionRefusedError");

  const childrenOf = (pid) =>
    Deno.readTextFileSync(`/proc/${pid}/task/${pid}/children`).split(" ").filter(Boolean).map(Number);
  const below = (pid) => childrenOf(pid).flatMap((each) => [each, ...below(each)]);
  const [relay, ...sandbox] = below(group.pid);
  assert.match(Deno.readTextFileSync(`/proc/${relay}/cmdline`), /relay\/main\.ts/);
  assert.ok(sandbox.length > 0);
  Deno.kill(relay, "SIGKILL");
  await until(() => !sandbox.some(isRunning), "the handler is gone");
  await drained;
  assert.equal(server.requests.length, 1);
});

Deno.test("Touba answers a relay only if it shows its own process's token", onLinux, async () => {
  using server = await mock(undefined);
  const binding = { handler: handler(PYTHON, []), sandbox: { required: true, network_hosts: ["localhost"] } };
  using t = await openEgress(binding, { route: "relay" });
  using other = await openEgress(binding, { route: "relay" });
  const { job, handOver } = t.egress.route;
  handOver({ command: "work", args: [], env: { KEY } });
  const target = { host: "localhost", port: server.port };
  const askAll = (token) =>
    Promise.all([{ kind: "launch" }, { kind: "check", ...target }, { kind: "connect", ...target }].map((request) => {
      const socket = net.connect(job.socket).on("error", () => {});
      socket.write(`${JSON.stringify({ ...request, token })}\nGET / HTTP/1.0\r\n\r\n`);
      return readAll(socket);
    }));

  for (const token of [other.egress.route.job.token, "", undefined]) {
    assert.deepEqual(await askAll(token), ["", "", ""]);
  }
  assert.deepEqual(t.dialled, []);
  const [launch, check, connect] = await askAll(job.token);
  assert.deepEqual([JSON.parse(launch).env, check, connect.slice(-2)], [{ KEY }, "true", "ok"]);
});

Deno.test("a brokered secret must be one of the binding's, for a host that it may reach", async () => {
  for (
    const [brokered_secrets, message] of [
      [{ OTHER: { hosts: ["api.example"] } }, /not in secrets/],
      [{ KEY: { hosts: ["api.example", "paste.example"] } }, /network_hosts does not allow/],
      [{ KEY: { hosts: ["api.example:8443"] } }, /network_hosts does not allow/],
    ]
  ) {
    await using bench = evaluator({
      sandbox: { required: true, network_hosts: ["api.example:443"] },
      brokered_secrets,
    });
    assert.throws(() => bench.admit(), { code: "InvalidToolBindingManifest", message });
  }
});
