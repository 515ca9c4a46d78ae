/**
 * Drives `touba serve` through seeded faults, as a black box. `FAULTS` is how many (default 40), and `SEED` picks them.
 *
 * Before each fault every handler's process holds a call and more calls are queued. Nothing is then on its way to the
 * ledger, so a call that arrives after a fault has left after it.
 */
import assert from "node:assert/strict";
import { RunningServer } from "../../server/running_server.ts";
import { Ledger, type Tool } from "./ledger.ts";
import { ENTRIES, Project, SERVE_FLAGS } from "./project.ts";
import { FAULTS, pause, SEED, seededRandom } from "./seeded.ts";

const PROCESSES = 32;
const QUEUED = 2;
const TOOLS: Tool[] = ["Pay", "Post"];
const REFUSALS = ["SecretHandleRevoked", "HandlerChanged"];

/** A restart costs as much as dozens of the others, so there are fewer of those. */
const DECK = Object.entries({
  kill: 1,
  killAndRevoke: 1,
  drain: 1,
  stall: 9,
  rotate: 4,
  revoke: 12,
  replaceHandler: 12,
})
  .flatMap(([fault, count]) => Array(count).fill(fault));

interface Job {
  name: string;
  runId: string;
  steps: Tool[];
  /** How many of its calls are known to have been answered. */
  answered: number;
  /** The first final status that the server gave. */
  ending?: string;
}

class Trial {
  readonly jobs = new Map<string, Job>();
  readonly random = seededRandom();
  readonly #open = new Set<Job>();
  #server: RunningServer;
  #key = "";
  #rotations = 0;

  constructor(private readonly ledger: Ledger, private readonly project: Project) {
    this.#newKey();
  }

  async start() {
    const env = { GENERATION: String(this.ledger.generation) };
    this.#server = await RunningServer.start(this.project, SERVE_FLAGS, { env });
  }

  async kill() {
    await this.#crash();
    await this.#restart();
  }

  /** The calls that a crash cut short may not be sent again, and their runs must not hide that they may have acted. */
  async killAndRevoke() {
    await this.#crash();
    const cutShort = [...this.#open];
    this.project.setKey(this.#key, "revoked");
    this.ledger.key = undefined;
    await this.start();
    await this.#until("every run has ended", async () => {
      await this.#refresh(() => true);
      return this.#open.size === 0;
    });
    this.#newKey();
    for (const job of cutShort.filter(({ ending }) => ending !== "success")) {
      const { status, text } = await this.#server.post(`/runs/${job.runId}/retry`);
      assert.equal(status, 202, text);
      this.#open.add(Object.assign(job, { ending: undefined }));
    }
    await this.#finishOpenRuns();
  }

  async #crash() {
    this.#answerSome();
    await pause(this.random(20));
    await this.#server.stop("SIGKILL");
    this.ledger.generation++;
    for (const delivery of [...this.ledger.held]) this.ledger.drop(delivery, this.random(2) === 0);
  }

  async drain() {
    let hasExited = false;
    const exit = this.#server.stop("SIGTERM").finally(() => hasExited = true);
    await this.#until("the server has drained", async () => {
      this.#answerSome(8);
      // The server may be gone by the time that it is asked.
      const listed = await this.#server.get("/runs?limit=200").catch(() => undefined);
      this.#observe(listed?.runs ?? []);
      return hasExited;
    });
    assert.equal((await exit).code, 0, this.#server.log);
    await this.#restart();
  }

  async stall() {
    this.#server.child.kill("SIGSTOP");
    this.#answerSome();
    await pause(this.random(30));
    this.#server.child.kill("SIGCONT");
  }

  rotate() {
    this.#newKey();
    this.#answerSome();
  }

  async revoke() {
    this.project.setKey(this.#key, "revoked");
    await this.#withoutAuthority();
    this.project.setKey(this.#key, "active");
  }

  async replaceHandler() {
    this.project.setHandler("unreviewed");
    await this.#withoutAuthority();
    this.project.setHandler("reviewed");
  }

  /** Starts runs until each tool's processes all hold a call, and more calls wait for them. */
  async saturate() {
    const starts = TOOLS.flatMap((tool) => {
      const due = [...this.#open].filter(({ steps, answered }) => steps[answered] === tool).length;
      const entry = () => tool === "Post" ? "PostOnly" : this.random(3) === 0 ? "PayAndPost" : "PayOnly";
      return Array.from({ length: Math.max(0, PROCESSES + QUEUED - due) }, () => this.#begin(entry()));
    });
    await Promise.all(starts);
    const isFull = (tool: Tool) => this.ledger.held.filter((each) => each.tool === tool).length === PROCESSES;
    await this.#until("every process holds a call", () => TOOLS.every(isFull));
    await this.#refresh(({ steps, answered }) => answered === steps.length);
  }

  /** Lets every run end, and holds what the server says of each against the ledger. */
  async finish() {
    await this.#finishOpenRuns();
    const listed = [];
    for (let cursor = ""; cursor !== null;) {
      const page = await this.#server.get(`/runs?limit=500${cursor && `&cursor=${cursor}`}`);
      listed.push(...page.runs);
      cursor = page.next_cursor;
    }
    assert.equal(listed.length, this.jobs.size);
    this.#observe(listed);
    for (const { name, steps, answered, ending } of this.jobs.values()) {
      assert.ok(["success", ...REFUSALS].includes(ending), `${name} ended with ${ending}`);
      const expected = steps.map((_, step) => ending === "success" || step < answered ? 1 : 0);
      assert.deepEqual(steps.map((tool) => this.ledger.timesApplied(name, tool)), expected, `${name} (${ending})`);
    }
  }

  async [Symbol.asyncDispose]() {
    await this.#server?.stop("SIGKILL");
  }

  async #begin(entry: string) {
    const job: Job = { name: `job-${this.jobs.size}`, runId: "", steps: ENTRIES[entry], answered: 0 };
    this.jobs.set(job.name, job);
    const { status, json, text } = await this.#server.post("/runs", { entry, inputs: { job: job.name } });
    assert.equal(status, 202, text);
    this.#open.add(Object.assign(job, { runId: json.run_id }));
  }

  #newKey() {
    this.ledger.key = this.#key = `tb_test_key_${++this.#rotations}_of_the_ledger`;
    this.project.setKey(this.#key, "active");
  }

  /** Frees processes of each tool, which the queued calls then take. */
  #answerSome(count = 1 + this.random(2)) {
    for (const tool of TOOLS) {
      const held = this.ledger.held.filter((each) => each.tool === tool);
      for (let left = Math.min(count, held.length); left > 0; left--) {
        const [delivery] = held.splice(this.random(held.length), 1);
        const job = this.jobs.get(delivery.job);
        job.answered = job.steps.indexOf(tool) + 1;
        this.ledger.answer(delivery);
      }
    }
  }

  /** Every queued call gets its turn while no call may leave. */
  async #withoutAuthority() {
    this.ledger.key = undefined;
    this.#answerSome();
    await this.#until("the queued calls are refused", async () => {
      await this.#refresh((job) => !this.#isHeld(job));
      return [...this.#open].every((job) => this.#isHeld(job));
    });
    this.ledger.key = this.#key;
  }

  /** An answer may have been lost with the server, so the runs that it left are taken to their end. */
  async #restart() {
    await this.start();
    await this.#finishOpenRuns();
  }

  async #finishOpenRuns() {
    await this.#until("every run has ended", async () => {
      await this.#refresh((job) => !this.#isHeld(job));
      this.#answerSome(PROCESSES);
      return this.#open.size === 0;
    });
  }

  #isHeld({ name }: Job) {
    return this.ledger.held.some(({ job }) => job === name);
  }

  /** Reads the chosen runs, and settles an unknown effect as an operator would: by looking in the ledger. */
  async #refresh(isChosen: (job: Job) => boolean) {
    await Promise.all(
      [...this.#open].filter(isChosen).map(async (job) => {
        const run = await this.#server.get(`/runs/${job.runId}`);
        this.#observe([run], () => job);
        if (run.status === "failure" && run.phase === "done") this.#checkHadNoEffect(job, run);
        for (const { id, tool_ref } of run.phase === "unresolved" ? run.unresolved_effects : []) {
          const tool = tool_ref.split("/")[1];
          const isRevoked = this.ledger.key === undefined;
          assert.ok(tool === "Post" || isRevoked, `${job.name} asks of a call that could be sent again`);
          const isApplied = this.ledger.timesApplied(job.name, tool) > 0;
          const body = isApplied ? { id, outcome: "applied", result: "done" } : { id, outcome: "not_applied" };
          const { status, text } = await this.#server.post(`/runs/${job.runId}/resolutions`, body);
          assert.equal(status, 202, text);
        }
      }),
    );
  }

  #checkHadNoEffect({ name }: Job, { trace }) {
    const tool = trace.events.findLast(({ kind }) => kind === "call_started").payload.target_ref.split("/")[1];
    const { effect_outcome } = trace.events.findLast(({ kind }) => kind === "failure_detected").payload;
    const isApplied = this.ledger.timesApplied(name, tool) > 0;
    assert.ok(!isApplied || effect_outcome === "unknown", `${name} reads as refused, and its ${tool} took effect`);
  }

  /** A status counts as final by the manual's rule for clients, whatever phase goes with it, unless it is unresolved. */
  #observe(runs, find?: (runId: string) => Job) {
    const byRunId = find ? undefined : new Map([...this.jobs.values()].map((job) => [job.runId, job]));
    for (const { run_id, status, reason, phase } of runs) {
      const job = find?.(run_id) ?? byRunId.get(run_id);
      const isFinal = ["success", "failure", "cancelled"].includes(status) && phase !== "unresolved";
      const ending = !isFinal ? undefined : status === "success" ? status : reason;
      if (job.ending !== undefined) assert.equal(ending, job.ending, `the final status of ${job.name} changed`);
      job.ending = ending;
      if (isFinal) this.#open.delete(job);
    }
  }

  async #until(what: string, holds: () => boolean | Promise<boolean>) {
    for (const deadline = Date.now() + 90_000; !await holds(); await pause(3)) {
      assert.deepEqual(this.ledger.violations, []);
      assert.ok(Date.now() < deadline, `gave up waiting until ${what}\n${this.#server.log.slice(-2000)}`);
    }
    assert.deepEqual(this.ledger.violations, []);
  }
}

Deno.test(`${FAULTS} faults lose and repeat no effect, change no final status, and let no call out late`, async () => {
  using ledger = new Ledger();
  using project = new Project(await ledger.listen());
  await using trial = new Trial(ledger, project);
  await project.lock();
  await trial.start();
  const dealt: Record<string, number> = {};
  for (let count = 0, deck = []; count < FAULTS; count++) {
    if (deck.length === 0) deck = [...DECK];
    const [fault] = deck.splice(trial.random(deck.length), 1);
    dealt[fault] = (dealt[fault] ?? 0) + 1;
    try {
      await trial.saturate();
      await trial[fault]();
    } catch (cause) {
      throw new Error(`at fault ${count} (${fault}) of SEED=${SEED}`, { cause });
    }
  }
  await trial.finish();
  console.log({ ...dealt, runs: trial.jobs.size, calls: ledger.deliveries });
});
