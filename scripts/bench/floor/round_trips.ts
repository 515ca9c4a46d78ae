/**
 * The least that a call to another process costs: a JSON line there and back. With a `database`, also the least that an
 * external write costs: a commit to disk before the line, and one after. Prints the milliseconds of the timed calls.
 */

import { DatabaseSync } from "node:sqlite";

const { warmUp, calls, database }: { warmUp: number; calls: number; database?: string } = JSON.parse(Deno.args[0]!);
const args = ["run", "--no-config", `${import.meta.dirname}/echo.ts`];
const child = new Deno.Command(Deno.execPath(), { args, stdin: "piped", stdout: "piped" }).spawn();
const [writer, reader] = [child.stdin.getWriter(), child.stdout.getReader()];
const [encoder, decoder] = [new TextEncoder(), new TextDecoder()];

const sqlite = database === undefined ? undefined : new DatabaseSync(database);
sqlite?.exec("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; CREATE TABLE IF NOT EXISTS records (value TEXT)");
const insert = sqlite?.prepare("INSERT INTO records VALUES (?)");

async function call(count: number): Promise<void> {
  for (let turn = 0; turn < count; turn++) {
    const request = JSON.stringify({ message: `hello ${turn}` });
    insert?.run(request);
    void writer.write(encoder.encode(`${request}\n`));
    const { value } = JSON.parse(decoder.decode((await reader.read()).value));
    insert?.run(value);
  }
}

await call(warmUp);
const started = performance.now();
await call(calls);
console.log(performance.now() - started);
sqlite?.close();
await writer.close();
