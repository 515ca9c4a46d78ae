import { ENTRIES, FILE_FLAGS } from "../journal/shop.ts";
import { serve } from "../mcp/support.ts";
import { commandLine } from "./command_line.ts";
import { runSuite } from "./run_suite.ts";

// MCP has one verb. For the rest, the manual sends the operator to the command line.
runSuite("MCP", async (shop) => {
  const touba = await serve(shop, [...FILE_FLAGS, "--approval-wait-ms", "0", "--expose", ...ENTRIES]);
  return {
    ...commandLine(shop),
    async start(entry, inputs) {
      const { text, runId } = await touba.call(entry, inputs);
      if (runId === undefined) return { refused: text.split(":")[0] };
      return JSON.parse((await shop.touba(["runs", "show", runId, "--output", "json"])).stdout);
    },
    [Symbol.asyncDispose]: touba[Symbol.asyncDispose],
  };
});
