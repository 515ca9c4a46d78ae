import { cpSync } from "node:fs";
import { join } from "node:path";
import { CertificateAuthority } from "../../src/platform/egress/certificate_authority.ts";
import { findProgram } from "../../src/platform/files/find_program.ts";
import { offline } from "../../tests/support/offline.ts";
import type { Comparison, Rows, Side } from "./compare.ts";
import { installPeers } from "./install_peers.ts";
import { type Launch, output, timeOf } from "./measure.ts";
import { madeUpSecrets, type Workbench } from "./workbench.ts";

const SOURCE = join(import.meta.dirname!, "egress");
const HOST = "api.bench.example";
/** The mock is on loopback, which both sandboxes refuse to a name unless the address is listed too. */
const HOSTS = [HOST, "127.0.0.1:443"];
const REQUESTS = Number(Deno.env.get("BENCH_REQUESTS") ?? 2000);

const PROGRAM = "module egress\n\ntool Ask\n    gives Text\n    requires network, secret_read\n    secrets KEY_1\n";

/** Node's `fetch` against an HTTPS mock, holding a placeholder, beside the same client holding the key. */
export const EGRESS_ROWS: Rows = {
  async egress(bench): Promise<Comparison[]> {
    const { touba, run, write } = await prepare(bench);
    const job = ["requests", String(REQUESTS)];
    const client = ["node", "handlers/client.mjs", ...job];
    const sample = (command: string[]): Side["sample"] => async () => (await run(command)).value;
    const beside: Comparison["beside"] = [{ label: "The same request, direct", atMost: 2.5, sample: sample(client) }];

    const peers = await peerCommands();
    if (peers) {
      write("srt.json", {
        network: { allowedDomains: HOSTS, deniedDomains: [], tlsTerminate: {} },
        filesystem: { denyRead: [], allowWrite: [], denyWrite: [] },
        credentials: { envVars: [{ name: "KEY_1", mode: "mask", injectHosts: [HOST] }] },
      });
      write(".env.schema", `# ---\n# @sensitive @proxy(domain="${HOST}")\nKEY_1=\n`);
      const proxied = ["env", "NODE_USE_ENV_PROXY=1", "NODE_NO_WARNINGS=1", ...client];
      const srt = [join(peers, "srt"), "--settings", "srt.json", ...proxied];
      const varlock = [join(peers, "varlock"), "proxy", "run", "--", ...proxied];
      beside.push({ label: "sandbox-runtime", atMost: 1, sample: sample(srt) });
      beside.push({ label: "varlock, with no sandbox", atMost: 1, sample: sample(varlock) });
    }
    return [{
      work: "A brokered HTTPS request, in the OS sandbox",
      unit: "µs",
      rounds: 5,
      touba: sample(touba(job)),
      beside,
    }];
  },

  async "egress-start"(bench): Promise<Comparison[]> {
    const peers = await peerCommands();
    const write = (name: string, text: string): void => Deno.writeTextFileSync(join(bench.folder, name), text);
    write("start.tb", "module start\n\ntool Start\n    gives Text\n    requires network\n");
    write("project/start.sh", `read -r request; echo '{"ok":true,"value":"started"}'\n`);
    const handler = { kind: "process", command: "sh", args: ["project/start.sh"] };
    const binding = { handler, grants: ["network"], sandbox: { network_hosts: [HOST] } };
    write(
      "start.json",
      JSON.stringify({ manifest_version: "touba-manifest-v1", bindings: { "tool:start/Start": binding } }),
    );
    const filesystem = { denyRead: [], allowWrite: [], denyWrite: [] };
    write("start.srt.json", JSON.stringify({ network: { allowedDomains: [HOST], deniedDomains: [] }, filesystem }));
    // Both make a process namespace, which sandbox-runtime cannot do inside another.
    const launch = (...command: string[]): Launch => {
      const [program, ...args] = offline(["env", `HOME=${bench.home}`, ...command]);
      return { program: program!, args, cwd: bench.folder };
    };
    const touba = launch(bench.touba().program, "run", "start.tb", "--manifest", "start.json");
    const srt = peers && launch(join(peers, "srt"), "--settings", "start.srt.json", "sh", "project/start.sh");
    return [{
      work: "Starting a process with a host list",
      unit: "ms",
      rounds: 11,
      touba: () => timeOf(touba),
      beside: srt ? [{ label: "sandbox-runtime", atMost: 0.5, sample: () => timeOf(srt) }] : [],
    }];
  },

  async "egress-download"(bench): Promise<Comparison[]> {
    const { touba, run } = await prepare(bench);
    const [whole, half] = [["download", "100"], ["download", "50"]];
    const direct = ["node", "handlers/client.mjs", ...whole];
    return [{
      work: "A brokered download of 100 MB: Touba's peak memory",
      unit: "MB",
      rounds: 3,
      touba: async () => (await run(touba(whole))).megabytes,
      beside: [{ label: "Half of it", atMost: 1.15, sample: async () => (await run(touba(half))).megabytes }],
    }, {
      work: "A brokered download of 100 MB",
      unit: "s",
      rounds: 3,
      touba: async () => (await run(touba(whole))).seconds,
      beside: [{ label: "The same download, direct", atMost: 1.5, sample: async () => (await run(direct)).seconds }],
    }];
  },
};

async function prepare(bench: Workbench) {
  const cwd = join(bench.folder, "egress");
  cpSync(SOURCE, join(cwd, "handlers"), { recursive: true });
  const write = (name: string, value: unknown): void =>
    Deno.writeTextFileSync(join(cwd, name), typeof value === "string" ? value : JSON.stringify(value));
  const authority = await CertificateAuthority.create();
  write("ca.pem", authority.pem);
  write("mock.json", await authority.issue([HOST]));
  write("hosts", `127.0.0.1 localhost ${HOST}\n`);
  write("egress.tb", PROGRAM);
  write("secrets.json", { secrets_version: "touba-secrets-v1", secrets: { KEY_1: { source: "env", name: "KEY_1" } } });
  const [, key] = madeUpSecrets(1)[0]!;

  function touba(job: string[]): string[] {
    const binding = {
      handler: { kind: "process", command: "node", args: ["handlers/client.mjs", ...job] },
      grants: ["network", "secret_read"],
      secrets: ["KEY_1"],
      timeout_ms: 300_000,
      sandbox: { required: true, network_hosts: HOSTS },
      brokered_secrets: { KEY_1: { hosts: [HOST], requests: ["GET /issues", "GET /download/*"] } },
    };
    write("manifest.json", { manifest_version: "touba-manifest-v1", bindings: { "tool:egress/Ask": binding } });
    const files = ["--manifest", "manifest.json", "--secrets", "secrets.json"];
    return [bench.touba().program, "run", "egress.tb", ...files, "--output", "result"];
  }

  /** Every side has a network of its own with only loopback, so none can call out, and the mock can have port 443. */
  async function run(command: string[]): Promise<{ value: number; megabytes: number; seconds: number }> {
    const args = [
      ...Deno.uid() === 0 ? [] : ["--unshare-user", "--uid", "0", "--gid", "0"],
      ...["--dev-bind", "/", "/", "--ro-bind", join(cwd, "hosts"), "/etc/hosts", "--cap-add", "ALL"],
      ...["--unshare-net", "--die-with-parent", "--setenv", "HOME", bench.home],
      ...["--setenv", "KEY_1", key, "--setenv", "NODE_EXTRA_CA_CERTS", join(cwd, "ca.pem")],
      ...["--setenv", "VARLOCK_TELEMETRY_DISABLED", "1", "node", "handlers/with_mock.mjs", ...command],
    ];
    const printed = await output({ program: "bwrap", args, cwd });
    return {
      value: Number(/"?([\d.]+)"?\}?\s*\n/.exec(printed)![1]),
      ...JSON.parse(printed.trim().split("\n").at(-1)!),
    };
  }

  return { touba, run, write };
}

/** The folder of the peers' commands, if this machine can run them. */
async function peerCommands(): Promise<string | undefined> {
  const hasEnvProxy = "process.allowedNodeEnvironmentFlags.has('--use-env-proxy')";
  const isNewNode = (await output({ program: "node", args: ["-p", hasEnvProxy], cwd: SOURCE })).trim() === "true";
  if (isNewNode && findProgram("socat") && findProgram("rg")) return join(await installPeers(), "node_modules/.bin");
  console.error("egress: the peers need Node 22.21 or later, socat and rg on PATH, and are left out");
  return undefined;
}
