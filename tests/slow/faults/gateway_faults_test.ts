/**
 * Drives the MCP gateway through seeded faults, as a black box. `FAULTS` is how many (default 40), and `SEED` picks them.
 *
 * Two `touba serve` and any number of `touba mcp serve` share one journal. Each fault strikes one job, whose client
 * then repeats its call until it is told an outcome. Jobs take turns, since a result is not owed past its caller's next
 * write.
 */
import assert from "node:assert/strict";
import { FILES } from "../../mcp/gateway.ts";
import { RunningServer } from "../../server/running_server.ts";
import { until } from "../../support/touba.ts";
import { type Client, HttpClient, StdioClient } from "./clients.ts";
import { LedgerServer, TOOLS } from "./ledger_server.ts";
import { FAULTS, pause, SEED, seededRandom } from "./seeded.ts";

const FLAGS = ["--approval-wait-ms", "300"];
/** No gateway can know of a closed connection at the instant that it closes, least of all another gateway. */
const NOTICE_MS = 300;

const DECK = ["stdio", "http"].flatMap((transport) =>
  ["quit", "drop", "timeOut", "kill", "twin"].flatMap((fault) =>
    [false, true].map((isStateless) => ({ transport, fault, isStateless }))
  )
);

type Card = typeof DECK[number];

interface Job extends Card {
  name: string;
  tool: string;
  /** Every success that any client was told. */
  successes: { receipt: string; isReplay: boolean }[];
}

class Trial {
  readonly random = seededRandom();
  readonly tally: Record<string, number> = {};
  readonly #jobs: Job[] = [];
  readonly #servers: RunningServer[] = [];
  readonly #stdio = new Set<StdioClient>();
  /** By the id of their run. */
  readonly #approvals = new Map<string, Promise<unknown>>();

  constructor(private readonly ledger: LedgerServer, private readonly folder) {}

  async start() {
    this.#servers.push(await this.#serve(), await this.#serve());
  }

  async play(card: Card) {
    const tool = Object.keys(TOOLS)[this.random(3)];
    const job: Job = { ...card, name: `job-${this.#jobs.length}`, tool, successes: [] };
    this.#jobs.push(job);
    this.#count(card.fault);
    this.ledger.hold();
    try {
      await (card.fault === "twin" ? this.#twin(job) : this.#interrupt(job));
      await Promise.all(this.#approvals.values());
      // A write that comes late is found at a later job's turn.
      for (const each of this.#jobs) this.#check(each);
    } catch (cause) {
      throw new Error(`SEED=${SEED}: ${JSON.stringify(job)}`, { cause });
    }
  }

  async [Symbol.asyncDispose]() {
    await Promise.all([...this.#stdio].map((client) => client.killGateway()));
    await Promise.all([...this.#servers.map((server) => server.stop("SIGKILL")), ...this.#approvals.values()]);
  }

  /** Two live clients make the same call. */
  async #twin(job: Job) {
    const clients = await Promise.all([this.#connect(job), this.#connect(job)]);
    const outcomes = Promise.all(clients.map((client) => this.#repeatUntilTold(client, job)));
    await Promise.race([outcomes, this.#untilWritten(job, 2)]);
    this.ledger.release();
    assert.deepEqual(await outcomes, ["success", "success"]);
    assert.equal(new Set(job.successes.map(({ receipt }) => receipt)).size, 2, "two calls were merged");
    for (const client of clients) client.quit();
  }

  async #interrupt(job: Job) {
    const [isEarly, isAnsweredFirst, delay] = [this.random(4) === 0, this.random(2) === 0, this.random(15)];
    const first = await this.#connect(job);
    let answer = this.#call(first, job);
    if (isEarly) await pause(delay);
    else {
      if (job.tool === "pay") {
        assert.equal(await answer, "waiting");
        answer = this.#repeatWhileWaiting(first, job);
      }
      await this.#untilWritten(job, 1);
    }

    if (job.fault !== "kill") first[job.fault]();
    else {
      // The kill then falls somewhere between the server's answer and the note of its delivery.
      if (isAnsweredFirst) await pause((this.ledger.release(), delay));
      await first.killGateway();
      const index = this.#servers.indexOf(first.server);
      if (index >= 0) this.#servers[index] = await this.#serve();
    }
    let outcome = await answer;
    const client = first.isGone ? await this.#connect(job) : first;
    // A repeat in the same session, or at the same gateway, comes at once.
    if (isAnsweredFirst || client.server !== first.server) await pause(NOTICE_MS);
    if (isAnsweredFirst) await pause((this.ledger.release(), 50));
    if (outcome === undefined || outcome === "waiting") {
      [outcome] = await Promise.all([this.#repeatUntilTold(client, job), pause(50).then(() => this.ledger.release())]);
    }
    if (outcome === "unknown") await this.#checkStaysUnknown(client, job);
    this.#count(outcome);
    client.quit();
  }

  async #checkStaysUnknown(client: Client, job: Job) {
    assert.notEqual(job.tool, "upsert", "a call that may be sent again was left unknown");
    const stranger = await this.#connect(job);
    for (const each of [client, stranger]) assert.equal(await this.#call(each, job), "unknown");
    stranger.quit();
  }

  #check({ name, fault, successes }: Job) {
    const receipts = this.ledger.receiptsOf(name);
    assert.ok(receipts.length <= (fault === "twin" ? 2 : 1), `${name} was written ${receipts.length} times`);
    for (const { receipt } of successes) assert.ok(receipts.includes(receipt), `${name} was told of another's write`);
    const fresh = successes.filter(({ isReplay }) => !isReplay).map(({ receipt }) => receipt);
    assert.equal(new Set(fresh).size, fresh.length, `${name} was told of one write twice, and of no replay`);
  }

  async #repeatUntilTold(client: Client, job: Job) {
    const outcome = await this.#repeatWhileWaiting(client, job);
    assert.ok(outcome, "a call that nothing disturbed got no answer");
    return outcome;
  }

  async #repeatWhileWaiting(client: Client, job: Job) {
    for (let left = 100; left > 0; left--) {
      const outcome = await this.#call(client, job);
      if (outcome !== "waiting") return outcome;
    }
    assert.fail("the call still waits");
  }

  /** A run is approved only after a call has given up waiting for that. */
  async #call(client: Client, job: Job): Promise<"success" | "unknown" | "waiting" | undefined> {
    const earlier = this.ledger.receiptsOf(job.name);
    const answer = await client.call(job.tool, job.name);
    if (!answer) return undefined;
    assert.ok(answer.result, JSON.stringify(answer));
    const { isError, content: [{ text }, note], _meta } = answer.result;
    if (!isError) {
      const isReplay = _meta?.["touba/replayed"] !== undefined;
      assert.equal(note?.text.includes(_meta["touba/replayed"]) ?? false, isReplay);
      // A call that is sent again under its key is the server's to recognise, and one that waited is the call itself.
      if (job.tool === "post" && earlier.includes(text)) assert.ok(isReplay, "an older write was told as a new one");
      if (isReplay) this.#count("replay");
      job.successes.push({ receipt: text, isReplay });
      return "success";
    }
    if (text.startsWith("EffectOutcomeUnknown")) return "unknown";
    assert.match(text, /^human_approval_pending/);
    const runId = _meta["touba/run_id"];
    if (!this.#approvals.has(runId)) this.#approvals.set(runId, this.folder.touba(["runs", "approve", runId]));
    return "waiting";
  }

  async #connect({ transport, isStateless }: Card): Promise<Client> {
    if (transport === "stdio") {
      const client = new StdioClient(this.folder, FLAGS, isStateless);
      this.#stdio.add(client);
      client.exited.then(() => this.#stdio.delete(client));
      return await client.connect();
    }
    const listens = this.random(2) === 0 && !isStateless;
    const client = await new HttpClient(this.#servers[this.random(2)], isStateless).connect();
    if (listens) await client.listen();
    return client;
  }

  #serve() {
    return RunningServer.start(this.folder, [...FILES, ...FLAGS]);
  }

  #untilWritten({ name }: Job, times: number) {
    return until(() => this.ledger.receiptsOf(name).length >= times, `the ledger has ${times} of ${name}`, 20_000);
  }

  #count(what: string) {
    this.tally[what] = (this.tally[what] ?? 0) + 1;
  }
}

Deno.test(`through ${FAULTS} faults, each success is one write or a replay, and no repeat writes again`, async () => {
  await using ledger = new LedgerServer();
  using folder = await ledger.project();
  await using trial = new Trial(ledger, folder);
  await trial.start();
  for (let count = 0, deck = []; count < FAULTS; count++) {
    if (deck.length === 0) deck = [...DECK];
    await trial.play(deck.splice(trial.random(deck.length), 1)[0]);
  }
  console.log(trial.tally);
});
