import assert from "node:assert/strict";
import { MAX_VALUES_A_HANDLE, openSecrets } from "../../src/platform/secrets/open_secrets.ts";

Deno.test("a login that is refreshed without end has only its latest tokens watched, and loses none that is in use", () => {
  const secrets = openSecrets(undefined);
  const tokens = Array.from({ length: MAX_VALUES_A_HANDLE * 2 }, () => crypto.randomUUID());
  const [clientSecret, other] = [crypto.randomUUID(), crypto.randomUUID()];
  secrets.watch("OTHER", other);
  for (const token of tokens) for (const value of [token, clientSecret]) secrets.watch("LOGIN", value);
  const { guard } = secrets.current();
  assert.deepEqual(tokens.filter((token) => guard.find(token)), tokens.slice(1 - MAX_VALUES_A_HANDLE));
  assert.deepEqual([guard.find(clientSecret), guard.find(other)], ["LOGIN", "OTHER"]);
});
