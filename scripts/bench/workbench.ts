import { cpSync } from "node:fs";
import { join } from "node:path";
import { type Launch, output } from "./measure.ts";

export interface Workload {
  tool: keyof typeof ENTRIES;
  calls: number;
  /** The size of each result, for `LongText` and `Items`. */
  bytes?: number;
  /** How many secrets are watched. */
  secrets?: number;
}

interface RunOptions {
  program?: string;
  entry?: string;
  flags?: string[];
}

const ENTRIES = { Echo: "Echoes", Write: "Writes", LongText: "LongTexts", Items: "ItemLists" };
const PAUSED = 3;

/** Keys as providers issue them: a prefix in common, then noise. */
export function madeUpSecrets(count: number): [handle: string, value: string][] {
  const noise = (): string => crypto.getRandomValues(new Uint8Array(24)).toBase64({ alphabet: "base64url" });
  return Array.from({ length: count }, (_, index) => [`KEY_${index + 1}`, `tb_test_${noise()}`]);
}

/** A scratch folder with the benchmark's project in it, and the command lines that put Touba to work there. */
export class Workbench {
  private constructor(private readonly executable: string, readonly folder: string) {}

  static async open(executable: string, folder: string): Promise<Workbench> {
    const bench = new Workbench(executable, folder);
    Deno.mkdirSync(bench.home, { recursive: true });
    cpSync(join(import.meta.dirname!, "project"), join(folder, "project"), { recursive: true });
    const bindings = Object.keys(ENTRIES).map((tool) => [`tool:bench/${tool}`, {
      handler: { kind: "process", command: "deno", args: ["project/tools.handler.ts", tool], keep_alive: true },
      grants: ["secret_read"],
      secrets: ["KEY_1"],
      max_payload_bytes: 16_000_000,
      effect_contract: tool === "Write" ? { kind: "external_write", retry_mode: "none" } : { kind: "none" },
    }]);
    bench.#writeJson("manifest.json", {
      manifest_version: "touba-manifest-v1",
      bindings: Object.fromEntries(bindings),
    });
    Deno.renameSync(join(folder, "project/bench.tb"), join(folder, "bench.tb"));
    await output(bench.touba("compile", "bench.tb", "--out", "bench.air.json"));
    return bench;
  }

  /** A home with nothing of the user's in it. */
  get home(): string {
    return join(this.folder, "home");
  }

  touba(...args: string[]): Launch {
    return { program: this.executable, args, cwd: this.folder };
  }

  /** A command with a home, a network and processes of its own, so that it can neither call out nor leave anything. */
  isolated(...command: string[]): Launch {
    const namespaces = ["--dev-bind", "/", "/", "--unshare-net", "--unshare-pid", "--proc", "/proc"];
    const args = [...namespaces, "--die-with-parent", "--setenv", "HOME", this.home, ...command];
    return { program: "bwrap", args, cwd: this.folder };
  }

  run({ tool, calls, bytes, secrets = 1 }: Workload, options: RunOptions = {}): Launch {
    const { program = "bench.air.json", entry = ENTRIES[tool], flags = [] } = options;
    const turns = Array.from({ length: calls }, (_, turn) => turn);
    const inputs = this.#writeJson(`inputs-${calls}-${bytes ?? 0}.json`, { turns, bytes });
    return this.touba(
      ...["run", program, "--entry", entry, "--inputs", inputs],
      ...["--manifest", "manifest.json", "--secrets", this.profile(secrets), ...flags],
    );
  }

  /** Records a run of `calls` steps that then waits for an answer, and gives the command that resumes it. */
  async resume(calls: number): Promise<Launch> {
    const run = this.run({ tool: "Echo", calls }, { entry: "EchoesThenPause", flags: ["--output", "json"] });
    const { run_id } = JSON.parse(await output({ ...run, status: PAUSED }));
    return { ...this.touba("runs", "resume", run_id), status: PAUSED };
  }

  /** Compiles a program of about `lines` lines: records, and a function on each. */
  compile(lines: number): Launch {
    const declare = (_: unknown, index: number): string =>
      `type Order${index}
    total is Int min 0

function Price${index}
    takes order as Order${index}
    gives Int
    do
        if order.total > ${index}
            give order.total * 2 + 1
        give 0

`;
    const file = `lines_${lines}.tb`;
    const declarations = Array.from({ length: Math.ceil(lines / 11) }, declare);
    Deno.writeTextFileSync(join(this.folder, file), `module lines_${lines}\n\n${declarations.join("")}`);
    return this.touba("compile", file, "--out", "lines.air.json");
  }

  profile(count: number): string {
    const values = madeUpSecrets(count);
    const store = { store_version: "touba-secret-store-local-v1", secrets: Object.fromEntries(values) };
    const path = this.#writeJson(`store-${count}.json`, store);
    const secrets = Object.fromEntries(values.map(([name]) => [name, { source: "touba_store", path, name }]));
    return this.#writeJson(`secrets-${count}.json`, { secrets_version: "touba-secrets-v1", secrets });
  }

  #writeJson(file: string, value: unknown): string {
    Deno.writeTextFileSync(join(this.folder, file), JSON.stringify(value), { mode: 0o600 });
    return file;
  }
}
