/**
 * The relay is the only way out of a sandbox whose network has only loopback. It shares that network, and nothing else,
 * with the handler, which is its child and ends with it. It makes no decisions: it asks Touba about every name and
 * every connection.
 */

import { MadeUpNames } from "../made_up_names.ts";
import { addLocalAddress, formatAddress } from "./addresses.ts";
import { serveNames } from "./name_server.ts";
import { RELAY_VARIABLE, type RelayJob, type RelayRequest, type SandboxedCommand } from "./protocol.ts";
import { reset } from "./reset.ts";
import { type Destination, watchConnects } from "./watch_connects.ts";

const BUFFER_BYTES = 64 * 1024;

const job: RelayJob = JSON.parse(Deno.env.get(RELAY_VARIABLE)!);

/** How many connections each listener still expects. It closes after the last, so that the handler can use its port. */
const expected = new Map<string, number>();

const names = new MadeUpNames((host) => ask<boolean>({ kind: "check", host }).catch(() => false), addLocalAddress);
void serveNames(names);
watchConnects((destination) => admit(destination).catch(() => false));
const { command, args, env } = await ask<SandboxedCommand>({ kind: "launch" });
const streams = { stdin: "inherit", stdout: "inherit", stderr: "inherit" } as const;
Deno.exit((await new Deno.Command(command, { args, env, clearEnv: true, ...streams }).spawn().status).code);

async function admit({ address, port }: Destination): Promise<boolean> {
  // To the kernel, an address of zeros means this machine.
  const local = address.some(Boolean) ? formatAddress(address) : address.length === 4 ? "127.0.0.1" : "[::1]";
  const key = `${local}:${port}`;
  const listen = (): Deno.Listener => Deno.listen({ hostname: local.replace(/[[\]]/g, ""), port });
  const target = { host: names.nameAt(local) ?? local, port };
  if (!expected.has(key) && isTaken(listen)) return true;
  if (!await ask<boolean>({ kind: "check", ...target })) return false;
  if (!expected.has(key)) {
    addLocalAddress(address);
    void accept(listen(), key, target);
  }
  expected.set(key, (expected.get(key) ?? 0) + 1);
  return true;
}

/** Whether a server inside the sandbox listens on the port, in which case the connection is left to it. */
function isTaken(listen: () => Deno.Listener): boolean {
  try {
    listen().close();
    return false;
  } catch (thrown) {
    return thrown instanceof Deno.errors.AddrInUse;
  }
}

async function accept(listener: Deno.Listener, key: string, target: { host: string; port: number }): Promise<void> {
  do {
    const handler = await listener.accept() as Deno.TcpConn;
    expected.set(key, expected.get(key)! - 1);
    carry(handler, target).catch(() => {});
  } while (expected.get(key)! > 0);
  expected.delete(key);
  listener.close();
}

async function carry(accepted: Deno.TcpConn, target: { host: string; port: number }): Promise<void> {
  using handler = accepted;
  handler.setNoDelay(true);
  const id = crypto.randomUUID();
  using touba = await send({ kind: "connect", id, ...target });
  // A Unix socket cannot carry a reset, so at the end of a reply the relay asks Touba whether the host broke it off.
  const checkEnd = async (): Promise<void> => {
    if (!await ask<boolean>({ kind: "was_cut", id })) return;
    reset(handler);
    throw new Error("the host broke the connection off");
  };
  await Promise.all([copy(handler, touba), copy(touba, handler, checkEnd)]);
}

async function copy(from: Deno.Conn, to: Deno.Conn, checkEnd?: () => Promise<void>): Promise<void> {
  const buffer = new Uint8Array(BUFFER_BYTES);
  for (let count; (count = await from.read(buffer)) !== null;) await writeAll(to, buffer.subarray(0, count));
  await checkEnd?.();
  await to.closeWrite();
}

async function ask<Answer>(request: RelayRequest): Promise<Answer> {
  let text = "";
  for await (const part of (await send(request)).readable.pipeThrough(new TextDecoderStream())) text += part;
  return JSON.parse(text);
}

async function send(request: RelayRequest): Promise<Deno.Conn> {
  const touba = await Deno.connect({ transport: "unix", path: job.socket });
  await writeAll(touba, new TextEncoder().encode(`${JSON.stringify({ ...request, token: job.token })}\n`));
  return touba;
}

async function writeAll(to: Deno.Conn, bytes: Uint8Array): Promise<void> {
  for (let written = 0; written < bytes.length;) written += await to.write(bytes.subarray(written));
}
