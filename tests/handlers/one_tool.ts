import { Folder, type StartOptions } from "../support/touba.ts";
import { copySdk, handler, TOOL } from "./bench.ts";

const RUN = [
  "run",
  "demo.tb",
  "--manifest",
  "touba.manifest.json",
  "--inputs-json",
  '{"input":"go"}',
  "--output",
  "json",
];

/** A program of one tool, from Text to Text, bound to `handlers/work.mjs` and run by the real command. */
export class OneTool extends Folder {
  constructor(command: string, source: string, { keep_alive = false, env = [], files = {}, ...binding } = {}) {
    const requires = binding.grants ? `    requires ${binding.grants.join(", ")}\n` : "";
    const secrets = binding.secrets ? `    secrets ${binding.secrets.join(", ")}\n` : "";
    const launch = handler(command, ["handlers/work.mjs"], { keep_alive, env });
    super({
      "demo.tb": `module demo\n\ntool Work\n    takes input as Text\n    gives Text\n${requires}${secrets}`,
      "handlers/work.mjs": source,
      "touba.manifest.json": {
        manifest_version: "touba-manifest-v1",
        bindings: { [TOOL]: { handler: launch, timeout_ms: 600_000, sandbox: { required: false }, ...binding } },
      },
      ...files,
    });
    if (command === "node") copySdk(this);
  }

  startRun() {
    return this.start(RUN);
  }

  async run(options?: StartOptions, ...flags: string[]) {
    const finished = await this.touba([...RUN, ...flags], options);
    return { ...finished, ...JSON.parse(finished.stdout) };
  }
}
