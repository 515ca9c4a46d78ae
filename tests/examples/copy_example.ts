import { cpSync } from "node:fs";
import { join } from "node:path";
import { Folder, REPOSITORY } from "../support/touba.ts";

/** An example and its handlers, laid out as in the repository, and a way to type commands in its folder. */
export function copyExample(name) {
  const folder = new Folder();
  // Whoever tried the example by hand has left a store, a journal or a log in it.
  const filter = (path) => !/(\.touba|restarts\.log)$/.test(path);
  for (const part of [`examples/${name}`, `handlers/examples/${name}`]) {
    cpSync(join(REPOSITORY, part), folder.path(part), { recursive: true, filter });
  }
  return Object.assign(folder, {
    type: (line, options) => folder.touba(line.split(" "), { cwd: `examples/${name}`, ...options }),
  });
}

/** A server on a free loopback port. Declare it with `await using`. */
export function loopback(answer) {
  const server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen: () => {} }, answer);
  return Object.assign(server, { url: `http://127.0.0.1:${server.addr.port}` });
}
