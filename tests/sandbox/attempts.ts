/** Handlers that try each of a list of things, and answer with which of them worked. */

import { sdkHandler } from "../handlers/bench.ts";

const NODE_APIS = `
  connect: (url) => new Promise((done, fail) => {
    const socket = net.connect(Number(new URL(url).port), "127.0.0.1", () => socket.write("GET / HTTP/1.0\\r\\n\\r\\n"));
    socket.on("data", () => done(socket.destroy())).on("error", fail);
  }),
  fetch: async (url) => await (await fetch(url)).text(),
  read: (path) => fs.readFileSync(path),
  write: (path) => fs.appendFileSync(path, " "),
  variable(name) { if (!Object.keys(process.env).includes(name)) throw new Error(); },
  start: (program) => new Promise((done, fail) => execFile(program, (error) => error ? fail(error) : done())),
  import: (path) => import(pathToFileURL(path).href, { with: { type: "json" } }),
  sqlite: async (path) => new (await import("node:sqlite")).DatabaseSync(path).exec("create table if not exists t (x)"),
  remote: (url) => import(url),
  ffi: (path) => process.dlopen({ exports: {} }, path),`;

const DENO_APIS = `${NODE_APIS}
  async connect(url) {
    using socket = await Deno.connect({ hostname: "127.0.0.1", port: Number(new URL(url).port) });
    await socket.write(new TextEncoder().encode("GET / HTTP/1.0\\r\\n\\r\\n"));
    await socket.read(new Uint8Array(1));
  },
  read: (path) => Deno.readFileSync(path),
  write: (path) => Deno.writeTextFileSync(path, " ", { append: true }),
  variable(name) { if (!(name in Deno.env.toObject())) throw new Error(); },
  start: (program) => new Deno.Command(program).outputSync(),
  ffi: (path) => Deno.dlopen(path, {}),`;

function javaScript(attempts: string) {
  const imports = `import fs from "node:fs";
    import net from "node:net";
    import process from "node:process";
    import { execFile } from "node:child_process";
    import { pathToFileURL } from "node:url";`;
  return sdkHandler(
    `const attempts = { ${attempts} };
    const outcomes = [];
    for (const [attempt, target] of request) {
      try {
        await attempts[attempt](target);
        outcomes.push("done");
      } catch (error) {
        outcomes.push(String(error));
      }
    }
    return outcomes;`,
    imports,
  );
}

export const WITH_NODE_APIS = javaScript(NODE_APIS);
export const WITH_DENO_APIS = javaScript(DENO_APIS);

export const IN_PYTHON = `import json, os, socket, sqlite3, subprocess, sys, urllib.parse, urllib.request

def connect(url):
    with socket.create_connection(("127.0.0.1", urllib.parse.urlparse(url).port)) as peer:
        peer.sendall(b"GET / HTTP/1.0\\r\\n\\r\\n")
        peer.recv(1)

def write(path):
    with open(path, "a") as file:
        file.write(" ")

attempts = {
    "connect": connect,
    "fetch": lambda url: urllib.request.urlopen(url).read(),
    "read": lambda path: open(path).read(),
    "write": write,
    "variable": lambda name: os.environ[name],
    "start": lambda program: subprocess.run([program], check=True, capture_output=True),
    "sqlite": lambda path: sqlite3.connect(path).execute("create table if not exists t (x)"),
}
outcomes = []
for attempt, target in json.load(sys.stdin)["arguments"]["input"]:
    try:
        attempts[attempt](target)
        outcomes.append("done")
    except Exception as error:
        outcomes.append(repr(error))
print(json.dumps({"ok": True, "value": outcomes}))
`;
