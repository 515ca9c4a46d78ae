// npm's oidc-provider, set up as the guide says. Any name signs in, with any password.
import { readFileSync } from "node:fs";
import { createServer } from "node:https";
import { createRequire } from "node:module";
import process from "node:process";

const { default: Provider } = await import(createRequire(`${process.env.PACKAGES}/`).resolve("oidc-provider"));
const [issuer, gateway] = process.argv.slice(2);
const claimsOf = (name) => ({ email: `${name}@example.com`, groups: name === "guest" ? [] : ["engineering"] });

const provider = new Provider(issuer, {
  clients: [{
    client_id: "touba-console",
    client_secret: process.env.CONSOLE_SECRET,
    redirect_uris: [`${gateway}/console/callback`],
  }],
  claims: { email: ["email", "groups"] },
  findAccount: (_context, accountId) => ({ accountId, claims: () => ({ sub: accountId, ...claimsOf(accountId) }) }),
  extraTokenClaims: (_context, { accountId }) => claimsOf(accountId),
  features: {
    registration: { enabled: true },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_context, audience) => ({ scope: "email", audience, accessTokenFormat: "jwt" }),
    },
  },
});
createServer({ cert: readFileSync("cert"), key: readFileSync("key") }, provider.callback())
  .listen(new URL(issuer).port, "127.0.0.1", () => console.log("listening"));
