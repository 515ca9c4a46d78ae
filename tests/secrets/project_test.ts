import assert from "node:assert/strict";
import { Folder } from "../support/touba.ts";
import { assertNoPiece, S, storeOf } from "./support.ts";

const PROGRAM = `module main

tool Greet
    takes name as Text
    gives Text
    requires network, secret_read
    secrets OPENAI_API_KEY
`;

const HANDLER = `import { defineTool } from "@touba/sdk";

await defineTool({
  toolRef: "tool:main/Greet",
  inputSignature: [{ name: "name", type_ref: "builtin:Text" }],
  outputType: "builtin:Text",
  requiredGrants: ["network", "secret_read"],
  requiredSecretHandles: ["OPENAI_API_KEY"],
  run: ({ request, context }) => request + " has a key of " + context.env.OPENAI_API_KEY.length,
});`;

const asOnWindows = (text) => `\ufeff${text.replaceAll("\n", "\r\n")}`;

Deno.test("a project goes from init to a run with each source, and only the sources hold the value", async () => {
  using folder = new Folder({ "inputs.json": asOnWindows('{\n  // qui salue-t-on ?\n  "name": "Zoé",\n}\n') });
  async function type(line, options) {
    const { code, stdout, stderr } = await folder.touba(line.split(" "), options);
    assert.equal(code, 0, `${line}\n${stderr}`);
    assertNoPiece(stdout + stderr);
    return stdout;
  }
  async function assertRuns(files, options) {
    assert.equal(
      JSON.parse(await type(`run ${files} --inputs inputs.json --output result`, options)),
      "Zoé has a key of 18",
    );
  }
  const explicitly = (profile) => `src/main.tb --manifest touba.manifest.json --secrets ${profile}`;

  await type("init");
  assert.deepEqual(folder.json(".touba/secrets.local.json"), storeOf({}));
  folder.write("src/main.tb", PROGRAM);
  folder.write("handlers/main/greet.handler.ts", HANDLER);
  await type("prepare --mode write");

  await assertRuns(explicitly("touba.secrets.prod.json"), { env: { OPENAI_API_KEY: S } });

  await type("secret set OPENAI_API_KEY --value-stdin", { stdin: `${S}\n` });
  assert.equal(await type("secret list"), "OPENAI_API_KEY\n");
  await type("secret check OPENAI_API_KEY");
  await assertRuns("--project .");

  const entry = '{ "source": "dotenv", "path": ".env", "name": "KEY", "expires_at": "2999-01-01 00:00+01:00" }';
  const profile =
    `// à ne pas partager\n{"secrets_version": "touba-secrets-v1",\n"secrets": {"OPENAI_API_KEY": ${entry},}}`;
  folder.write("local.json", asOnWindows(profile));
  folder.write(".env", asOnWindows(`export KEY=${S} # clé de test\n`));
  await assertRuns(explicitly("local.json"));

  const holders = folder.files().filter((file) => folder.read(file).includes(S));
  assert.deepEqual(holders, [".env", ".touba/secrets.local.json"]);
});
