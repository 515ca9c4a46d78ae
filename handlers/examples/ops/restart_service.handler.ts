import { defineTool, ToubaHandlerError } from "@touba/sdk";

await defineTool<"web" | "worker", string>({
  toolRef: "tool:examples.ops/RestartService",
  inputSignature: [{ name: "service", type_ref: "type:examples.ops/Service" }],
  outputType: "builtin:Text",
  requiredGrants: ["process"],
  run: async ({ request: service, context }) => {
    const restart = new Deno.Command("./service.sh", { args: ["restart", service], signal: context.signal });
    const { code, stdout } = await restart.output();
    if (code !== 0) throw new ToubaHandlerError("RestartFailed", `service.sh exited with status ${code}`);
    return new TextDecoder().decode(stdout).trim();
  },
});
