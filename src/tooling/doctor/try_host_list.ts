import { runProbe } from "./run_probe.ts";

/** The probe connects with `fetch`, as an ordinary client does, and then with a raw socket, which ignores any proxy. */
const PROBE = `
const { listed, unlisted } = TARGETS;
const get = async (port) => await (await fetch("http://127.0.0.1:" + port)).text();
const connect = async (port) => {
  const connection = await Deno.connect({ hostname: "127.0.0.1", port });
  await connection.write(new TextEncoder().encode("GET / HTTP/1.0\\r\\n\\r\\n"));
  await new Response(connection.readable).text();
};
await Promise.allSettled([get(listed), get(unlisted), connect(unlisted)]);
console.log(JSON.stringify({ ok: true, value: "" }));
`;

/** Runs a handler that lists one of two servers made for it, and says which of them it reached. */
export async function tryHostList(): Promise<{ listed: boolean; unlisted: boolean }> {
  const reached = { listed: false, unlisted: false };
  const serve = (name: keyof typeof reached): Deno.HttpServer<Deno.NetAddr> =>
    Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, () => {
      reached[name] = true;
      return new Response();
    });
  await using listed = serve("listed");
  await using unlisted = serve("unlisted");
  const targets = { listed: listed.addr.port, unlisted: unlisted.addr.port };
  await runProbe(PROBE, targets, { layer: "os", host: `127.0.0.1:${targets.listed}` });
  return reached;
}
