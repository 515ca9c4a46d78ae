import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { assertNoPiece, profileOf, S, storeOf } from "./support.ts";

const PROGRAM = `module keys

tool Call
    gives Int
    requires secret_read
    secrets API_KEY

agent Researcher
    responsibility "Make the call"
    callable_by strategy Delegate
    gives Int
    uses Call

skill Direct
    uses Call
    do
        Call

strategy Delegate
    uses Researcher
    do
        Researcher
`;

const STORED = { source: "touba_store", path: "store.json", name: "API_KEY" };
const HANDLER = `echo > started; read request; echo '{"ok":true,"value":1}'`;

async function run({ binding, scopes, entry = "Direct", profile = { API_KEY: STORED }, files }) {
  const granted = { grants: ["secret_read"], secrets: ["API_KEY"], timeout_ms: 60_000, ...binding };
  using folder = new Folder({
    "keys.tb": PROGRAM,
    "manifest.json": {
      manifest_version: "touba-manifest-v1",
      bindings: {
        "tool:keys/Call": {
          handler: { kind: "process", command: "sh", args: ["-c", HANDLER] },
          sandbox: { required: false },
          ...granted,
        },
      },
      agent_secret_scopes: scopes,
    },
    // The value is in every usual place, so a run that looked for it unasked would find it.
    "touba.secrets.dev.json": profileOf(profile ?? { API_KEY: STORED }),
    "store.json": storeOf({ API_KEY: S }),
    ".touba/secrets.local.json": storeOf({ API_KEY: S }),
    ".env": `API_KEY=${S}`,
    ...files,
  });
  const args = ["run", "keys.tb", "--manifest", "manifest.json", "--entry", entry, "--trace-out", "trace.json"];
  const secrets = profile ? ["--secrets", "touba.secrets.dev.json"] : [];
  const { code, stdout, stderr } = await folder.touba([...args, ...secrets], { env: { API_KEY: S } });
  assertNoPiece(stdout + stderr + folder.read("trace.json"));
  const payloads = (kind) =>
    folder.json("trace.json").events.filter((event) => event.kind === kind).map((event) => event.payload);
  return {
    code,
    stderr,
    started: folder.exists("started"),
    authorized: payloads("secret_handle_authorized"),
    refused: payloads("secret_handle_refused"),
    failures: payloads("failure_detected"),
  };
}

const ALLOWED = {
  "from the store": {},
  "from the environment": { profile: { API_KEY: { source: "env", name: "API_KEY" } } },
  "from a dotenv file": { profile: { API_KEY: { source: "dotenv", path: ".env", name: "API_KEY" } } },
  "before its expiry": {
    profile: { API_KEY: { ...STORED, status: "active", expires_at: "2999-06-30T23:59:59.000Z" } },
  },
  "in its agent's scope": { entry: "Delegate", scopes: { "agent:keys/Researcher": ["API_KEY"] } },
};

for (const [title, setup] of Object.entries(ALLOWED)) {
  Deno.test(`a handle is authorized ${title}`, async () => {
    const { code, stderr, started, authorized, refused } = await run(setup);
    assert.deepEqual([code, started, refused], [0, true, []], stderr);
    assert.deepEqual(authorized.map(({ secret_handle }) => secret_handle), ["API_KEY"]);
  });
}

const REFUSED = [
  ["SecretRequiredButNotBound", "not_bound", { binding: { secrets: [] } }],
  ["SecretHandleRevoked", "revoked", { profile: { API_KEY: { ...STORED, status: "revoked" } } }],
  ["SecretHandleExpired", "expired", { profile: { API_KEY: { ...STORED, expires_at: "2020-06-30T23:59:59.000Z" } } }],
  ["SecretNotResolved", "no_profile", { profile: null }],
  ["SecretNotResolved", "not_in_profile", { profile: {} }],
  ["SecretNotResolved", "file_missing", { profile: { API_KEY: { ...STORED, path: "absent.json" } } }],
  ["SecretNotResolved", "not_set", { files: { "store.json": storeOf({}) } }],
  ["SecretNotResolved", "empty", { files: { "store.json": storeOf({ API_KEY: "" }) } }],
  ["SecretNotResolved", "invalid_value", { files: { "store.json": storeOf({ API_KEY: `${S}\0` }) } }],
  ["SecretNotGrantedToAgent", "not_in_agent_scope", { entry: "Delegate" }],
];

for (const [errorCode, reason, setup] of REFUSED) {
  Deno.test(`${errorCode} (${reason}) is traced with its handle, and starts no handler`, async () => {
    const { code, stderr, started, authorized, refused, failures } = await run(setup);
    assert.deepEqual([code, started, authorized], [1, false, []]);
    assert.ok(stderr.startsWith(`error[${errorCode}]`), stderr);
    assert.deepEqual(refused.map((payload) => [payload.secret_handle, payload.reason]), [["API_KEY", reason]]);
    assert.deepEqual([failures[0].runtime_error_code, failures[0].failure_family], [errorCode, "authority"]);
  });
}

const STOPPED = [
  ["SecretReadGrantMissing", "a binding without secret_read", { binding: { grants: [] } }],
  ["InvalidSecretsFile", "a damaged store", { files: { "store.json": `{"secrets": {"API_KEY": "${S}` } }],
  ["InvalidSecretsFile", "an expiry with no time", { profile: { API_KEY: { ...STORED, expires_at: "2999-01-01" } } }],
];

for (const [errorCode, title, setup] of STOPPED) {
  Deno.test(`${title} is ${errorCode}, and starts no handler`, async () => {
    const { code, stderr, started, failures } = await run(setup);
    assert.deepEqual([code, started, failures[0].runtime_error_code], [1, false, errorCode]);
    assert.ok(stderr.startsWith(`error[${errorCode}]`), stderr);
  });
}
