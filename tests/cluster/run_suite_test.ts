import { runSuite } from "../frontends/run_suite.ts";
import { Restate } from "./restate.ts";
import { Worker } from "./worker.ts";
import { Workflow } from "./workflow.ts";

const restate = Restate.forThisFile();

/** Callers name a run by its workflow's path, so that stands for its id. Listing and cancelling are Restate's verbs. */
runSuite("a Restate worker", async (shop) => {
  const worker = await Worker.deploy(restate, shop);
  const workflows = new Map<string, Workflow>();

  function seen(run_id, standing) {
    // A refusal has no trace, or one in which no run started.
    const isRefusal = standing.trace ? standing.trace.events[0].kind !== "run_started" : !standing.phase;
    return isRefusal ? { refused: standing.reason } : { ...standing, run_id };
  }
  const give = async (path, verb, given) => seen(path, await workflows.get(path).give(verb, given));

  return {
    async start(entry, inputs) {
      const workflow = await Workflow.start(restate, entry, { inputs });
      workflows.set(workflow.path, workflow);
      return seen(workflow.path, await workflow.settled());
    },
    // All that a caller can do is to ask for the run again.
    async resume(path) {
      await restate.post(`${path}/run/send`, {});
      return seen(path, await workflows.get(path).settled());
    },
    answer: (path, { decision, ...given }) =>
      give(path, { approved: "approve", rejected: "reject" }[decision] ?? "answer", given),
    resolve: (path, given) => give(path, "resolve", given),
    async cancel(path) {
      await workflows.get(path).cancel();
      return seen(path, await workflows.get(path).result());
    },
    async list() {
      const rows = await restate.query(`SELECT concat(target_service_name, '/', target_service_key) AS path
        FROM sys_invocation WHERE target_handler_name = 'run' ORDER BY created_at DESC`);
      const running = { status: "running", phase: "running" };
      return await Promise.all(
        rows.map(async ({ path }) => ({ ...await workflows.get(path).standing() ?? running, run_id: path })),
      );
    },
    [Symbol.asyncDispose]: () => worker[Symbol.asyncDispose](),
  };
}, { endsForGood: true });
