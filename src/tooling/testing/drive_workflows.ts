import { join } from "node:path";
import { stdin } from "node:process";
import { createInterface } from "node:readline";
import { Peer } from "../../../sdk/workflows/peer.ts";
import { DRIVER_PROTOCOL, type DriverMethods, type TestMethods } from "../../../sdk/workflows/protocol.ts";
import { asToubaError } from "../../core/errors/as_touba_error.ts";
import { renderDiagnostic } from "../../core/errors/render.ts";
import { ToubaError } from "../../core/errors/touba_error.ts";
import { write } from "../../platform/files/write_stream.ts";
import { type Fakes, TestedWorkflow } from "./tested_workflow.ts";

/** Runs the workflows that a test file asks for on stdin, until it ends. */
export async function driveWorkflows(): Promise<void> {
  const folder = Deno.makeTempDirSync({ prefix: "touba-workflows-" });
  const workflows = new Map<number, TestedWorkflow>();
  const methods: DriverMethods = {
    start: (id, start) =>
      explained(async () => {
        if (start.protocol !== DRIVER_PROTOCOL) {
          throw new ToubaError("InvalidRunOptions", "the test's SDK is of another version than this Touba", {
            help: "run: touba sdk install",
          });
        }
        const fakes: Fakes = {
          call: (call) => peer.call("call", id, call),
          decide: (request) => peer.call("decide", id, request),
        };
        workflows.set(id, await TestedWorkflow.start(start, fakes, join(folder, String(id))));
        return workflows.get(id)!.state;
      }),
    step: (id, step) =>
      explained(async () => {
        await workflows.get(id)!.take(step);
        return workflows.get(id)!.state;
      }),
  };
  const peer = new Peer<TestMethods>((line) => write(Deno.stdout, line), methods);
  // Ctrl-C is ignored here. It ends the test, which closes stdin, and that leaves time to remove the journals.
  Deno.addSignalListener("SIGINT", () => {});
  try {
    for await (const line of createInterface({ input: stdin })) void peer.receive(line);
  } finally {
    peer.close(new Error("the test has ended"));
    await Promise.allSettled([...workflows.values()].map((workflow) => workflow.close()));
    Deno.removeSync(folder, { recursive: true });
  }
}

/** A refusal reaches the test as the command line would print it. */
async function explained<T>(work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (thrown) {
    const { code, diagnostics } = asToubaError(thrown);
    throw Object.assign(new Error(diagnostics.map((each) => renderDiagnostic(each)).join("\n")), { code });
  }
}
