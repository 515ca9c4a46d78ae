import { defineTool } from "@touba/sdk";
import { items, longText } from "./results.mjs";

const echo = (message: string): string => message;
const TOOLS = { Echo: echo, Write: echo, LongText: longText, Items: items };
const name = Deno.args[0] as keyof typeof TOOLS;

await defineTool({
  toolRef: `tool:bench/${name}`,
  inputSignature: [
    TOOLS[name] === echo ? { name: "message", type_ref: "builtin:Text" } : { name: "bytes", type_ref: "builtin:Int" },
  ],
  requiredSecretHandles: ["KEY_1"],
  run: ({ request }) => TOOLS[name](request),
});
