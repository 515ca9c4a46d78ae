import { defineTool, ToubaHandlerError } from "@touba/sdk";

const LINES = 20;

await defineTool<"web" | "worker", string[]>({
  toolRef: "tool:examples.ops/ReadLogs",
  inputSignature: [{ name: "service", type_ref: "type:examples.ops/Service" }],
  outputType: "list:builtin:Text",
  requiredGrants: ["filesystem_read"],
  // Touba has checked that the request is a member of the enum, so it cannot be a path of the caller's choosing.
  run: async ({ request: service }) => {
    const log = await Deno.readTextFile(`logs/${service}.log`).catch((error) => {
      throw error instanceof Deno.errors.NotFound ? new ToubaHandlerError("NoLog", `${service} has no log`) : error;
    });
    return log.split(/\r?\n/).filter((line) => line !== "").slice(-LINES);
  },
});
