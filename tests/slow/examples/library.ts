/** A program that uses the library. Its argument is the options of `open`, and each line of stdin starts a run. */
import { stdin } from "node:process";
import { createInterface } from "node:readline";
import { open } from "../../../mod.ts";

await using runs = await open(JSON.parse(Deno.args[0]));
for await (const line of createInterface({ input: stdin })) {
  const { reason, result } = await runs.start(JSON.parse(line)).catch(({ code }) => ({ reason: code }));
  console.log(JSON.stringify({ reason, result }));
}
