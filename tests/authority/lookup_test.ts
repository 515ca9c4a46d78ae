import assert from "node:assert/strict";
import { untrustedPaths } from "../../src/tooling/inspect/authority/untrusted_paths.ts";
import { fails, Gated, READ } from "./gated.ts";

const SOURCE = `tool Find
    takes key as Text
    gives Text
tool Pay
    takes account as Text
skill Main
    takes mail as Text
    uses Find, Pay
    do
        Find
            with key as mail
            into account
            on failure handler as failure
                bind account as Text = failure.message
        Pay
            with account as account
`;

function paying(answer) {
  const bindings = { Find: { ...READ, trust: { result: "lookup" }, answer }, Pay: {} };
  return new Gated(SOURCE, bindings, { untrusted_data: { action: "refuse", inputs: ["mail"] } });
}

Deno.test("a lookup's result is trusted whoever chose its key", async () => {
  const gated = paying(() => "on file");
  assert.equal((await gated.start({ mail: "hostile" })).reason, "completed");
  assert.deepEqual(gated.calls, ["Find(hostile)", "Pay(on file)"]);
});

Deno.test("a lookup's error may quote its key, so it is as untrusted as that key", async () => {
  const gated = paying(({ key }) => fails("NotFound", key));
  assert.equal((await gated.start({ mail: "hostile" })).reason, "UntrustedDataReachesTool");
  const paths = untrustedPaths(gated.program, await gated.manifest());
  assert.deepEqual(paths.map(({ tool, isLookup }) => [tool.ref, isLookup]), [["tool:t/Find", true], [
    "tool:t/Pay",
    false,
  ]]);
});
