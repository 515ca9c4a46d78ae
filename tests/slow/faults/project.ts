import assert from "node:assert/strict";
import { Folder } from "../../support/touba.ts";
import type { Tool } from "./ledger.ts";

/** The entries, each with the tools that it calls in turn. */
export const ENTRIES: Record<string, Tool[]> = { PayOnly: ["Pay"], PostOnly: ["Post"], PayAndPost: ["Pay", "Post"] };

const declareTool = (name: string) => `
tool ${name}
    takes job as Text
    gives Text
    requires network, secret_read
    secrets API_KEY
`;

const declareEntry = ([name, tools]: [string, Tool[]]) => `
strategy ${name}
    takes job as Text
    gives Text
    uses ${tools.join(", ")}
    do
${tools.map((tool) => `        ${tool}\n            with job as job\n`).join("")}        give job
`;

/** In bash, since a kill costs 64 new processes, and no other interpreter starts in a millisecond or two. */
const handler = (code: string, port: number) =>
  `printf '\\n%s?\\n' "$TOUBA_FRAME_MARKER"
while read -r request; do
  exec 3<>/dev/tcp/127.0.0.1/${port} || exit 1
  echo "$GENERATION ${code} $API_KEY $request" >&3
  read -r reply <&3 || exit 1
  printf '\\n%s={"ok":true,"value":"%s"}\\n' "$TOUBA_FRAME_MARKER" "$reply"
  [ -n "$TOUBA_KEEP_ALIVE" ] || exit 0
done
`;

const binding = (keep_alive: boolean, retry_mode: string) => ({
  handler: { kind: "process", command: "bash", args: ["handlers/write.sh"], env: ["GENERATION"], keep_alive },
  sandbox: { required: false },
  grants: ["network", "secret_read"],
  secrets: ["API_KEY"],
  timeout_ms: 3_600_000,
  effect_contract: { kind: "external_write", retry_mode },
});

export const SERVE_FLAGS = [
  ...["faults.air.json", "--manifest", "manifest.json", "--secrets", "secrets.json"],
  ...["--supply-chain-lock", "lock.json", "--require-supply-chain-lock"],
  ...["--max-concurrency", "1000", "--drain-timeout-ms", "0", "--expose", ...Object.keys(ENTRIES)],
];

/** Two writes under an approved lock: Pay is kept alive and may be resent, and Post is neither. */
export class Project extends Folder {
  constructor(private readonly ledgerPort: number) {
    super({
      "faults.tb": `module faults\n${["Pay", "Post"].map(declareTool).join("")}${
        Object.entries(ENTRIES).map(declareEntry).join("")
      }`,
      "manifest.json": {
        manifest_version: "touba-manifest-v1",
        bindings: {
          "tool:faults/Pay": binding(true, "idempotency_key"),
          "tool:faults/Post": binding(false, "reconcile"),
        },
      },
      "handlers/write.sh": handler("reviewed", ledgerPort),
    });
  }

  async lock() {
    for (
      const command of [
        "compile faults.tb --out faults.air.json",
        "supply-chain generate --air faults.air.json --manifest manifest.json --out lock.json",
        "supply-chain approve --lock lock.json --by reviewer",
      ]
    ) {
      const { code, stderr } = await this.touba(command.split(" "));
      assert.equal(code, 0, stderr);
    }
  }

  setHandler(code: "reviewed" | "unreviewed") {
    this.#replace("handlers/write.sh", handler(code, this.ledgerPort));
  }

  setKey(key: string, status: "active" | "revoked") {
    this.#replace("keys.env", `API_KEY=${key}\n`);
    const source = { source: "dotenv", path: "keys.env", name: "API_KEY", status };
    this.#replace("secrets.json", { secrets_version: "touba-secrets-v1", secrets: { API_KEY: source } });
  }

  #replace(name: string, content: unknown) {
    this.write("next", content);
    Deno.renameSync(this.path("next"), this.path(name));
  }
}
