import {
  handlers,
  serde,
  workflow,
  type WorkflowContext,
  type WorkflowDefinition,
  type WorkflowSharedContext,
} from "@restatedev/restate-sdk/fetch";
import { nameOf } from "../../core/air/refs.ts";
import { driveRun, type Exposed } from "./drive_run.ts";
import { ANSWER_READERS } from "./requests.ts";
import { giveAnswer, pending } from "./waiting.ts";

/** Bodies reach Touba's parser as they were sent. */
const RAW_JSON = { input: serde.binary, accept: "application/json" };

/** A live attempt sends a batch every five seconds. One that is silent for both timeouts loses its run. */
const TIMEOUTS = { inactivityTimeout: { seconds: 20 }, abortTimeout: { seconds: 10 } };

/** An entry as a Restate workflow of the same name. */
export function defineWorkflow(exposed: Exposed): WorkflowDefinition<string, unknown> {
  const { shared, workflow: main } = handlers.workflow;
  const answering = Object.entries(ANSWER_READERS).map(([name, read]) => [
    name,
    shared(
      RAW_JSON,
      (context: WorkflowSharedContext, body: Uint8Array) => giveAnswer(exposed.host, context, () => read(body)),
    ),
  ]);
  return workflow({
    name: nameOf(exposed.entry.ref),
    description: exposed.entry.description ?? undefined,
    handlers: {
      run: main(RAW_JSON, (context: WorkflowContext, body: Uint8Array) => driveRun(exposed, context, body)),
      pending: shared({ input: serde.empty, journalRetention: 0 }, pending),
      ...Object.fromEntries(answering),
    },
    options: TIMEOUTS,
  });
}
