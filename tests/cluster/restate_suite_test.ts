import { journalSuite } from "../journal/journal_suite.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

journalSuite("Restate", async (shop, flags) => {
  const worker = await Worker.deploy(restate, shop, flags);
  return {
    start: (entry, inputs, initiator) => Workflow.start(restate, entry, { inputs, initiator }, worker),
    [Symbol.asyncDispose]: () => worker[Symbol.asyncDispose](),
  };
});
