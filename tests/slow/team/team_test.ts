/** Follows the guide for a team with a real provider, proxy, client and browser, none of which can leave loopback. */
import assert from "node:assert/strict";
import { npmPackages } from "../../support/npm_packages.ts";
import { runOffline } from "../../support/offline.ts";
import { finish, Folder } from "../../support/touba.ts";

Deno.test("a team goes from nothing to single sign-on and their own keys, behind TLS", async () => {
  const packages = await npmPackages({ "oidc-provider": "8.8.1", "playwright-core": "1.66.1" });
  using folder = new Folder({ "home/.keep": "", "gateway/.keep": "" });
  const request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1";
  const script = `${request} -subj /CN=company -keyout ca.key -out ca.pem && ${request} -subj /CN=localhost ` +
    "-CA ca.pem -CAkey ca.key -addext subjectAltName=DNS:localhost -addext basicConstraints=CA:FALSE -keyout key -out cert";
  assert.equal((await finish(folder.spawn(["sh", "-c", script]))).code, 0);
  const trusting = ["DENO_CERT", "SSL_CERT_FILE", "CURL_CA_BUNDLE"].map((name) => [name, folder.path("ca.pem")]);
  await runOffline(new URL("follow_guide.ts", import.meta.url), [folder.root], [], {
    ...Object.fromEntries(trusting),
    HOME: folder.path("home"),
    PACKAGES: packages,
  });
});
