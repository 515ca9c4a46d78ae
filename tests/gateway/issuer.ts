import { exportJWK, generateKeyPair, SignJWT } from "jose";
import { FILES } from "../mcp/gateway.ts";
import { RunningServer } from "../server/running_server.ts";

export const STORE_KEY = { TOUBA_STORE_KEY: "0f1e2d3c4b5a69788796a5b4c3d2e1f0" };

const newKey = async () => ({ kid: crypto.randomUUID(), ...await generateKeyPair("ES256") });

/** As much of an OpenID provider as it takes to check its tokens. */
export async function issuer({ namesKeys = true } = {}) {
  let keys = [await newKey()];
  const counts = { fetches: 0 };
  const kidOf = (key) => namesKeys ? key.kid : undefined;
  const listed = async (key) => ({ ...await exportJWK(key.publicKey), kid: kidOf(key) });
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, async ({ url: asked }) => {
    if (!asked.endsWith("/keys")) return Response.json({ issuer: url, jwks_uri: `${url}/keys` });
    counts.fetches++;
    return Response.json({ keys: await Promise.all(keys.map(listed)) });
  });
  const url = `http://127.0.0.1:${server.addr.port}`;
  return {
    url,
    counts,
    rotate: async ({ keepsOld = false } = {}) => keys = [...keepsOld ? keys : [], await newKey()],
    tokenOf: (email, claims = {}, { alg = "ES256", signWith = keys.at(-1).privateKey } = {}) =>
      new SignJWT({ iss: url, aud: "touba", exp: Date.now() / 1000 + 600, email, groups: ["staff"], ...claims })
        .setProtectedHeader({ alg, kid: kidOf(keys.at(-1)) }).sign(signWith),
    [Symbol.asyncDispose]: () => server.shutdown(),
  };
}

/** `touba serve` with single sign-on, and no token of its own. */
export function serveSignOn(folder, { url }, { env, flags: more = [], ...oidc } = {}) {
  const groups = { staff: {}, ops: { roles: ["ops"], may: ["start", "read_all", "decide", "operate"] } };
  folder.write("identities.json", {
    identities_version: "touba-identities-v1",
    oidc: { issuer: url, audience: "touba", groups, ...oidc },
  });
  const flags = [...more, ...FILES, "--identities", "identities.json", "--approval-wait-ms", "0"];
  return RunningServer.start(folder, flags, { env: { ...STORE_KEY, ...env }, hasToken: false });
}
