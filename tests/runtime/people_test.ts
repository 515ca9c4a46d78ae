import assert from "node:assert/strict";
import { assertResult, BoundProgram, payloads, SECRET, WRITE } from "../support/bound_program.ts";
import { finish, TOUBA } from "../support/touba.ts";

const APPEND = { Append: { answer: "return ok(args.line)", ...WRITE } };
const TOOL = "tool Append\n    takes line as Text\n    gives Text\n";
const node = (kind: string, n: number) => `${kind}:graph:skill:t/Main:node:graph:skill:t/Main:${n}`;

const LOOP = `${TOOL}skill Main
    uses Append
    do
        for line in ["a", "b"]
            Append
                with line as line
            human.approve
                with context as line
                into decision
            show
                with message as f"{line} {decision.decision}"
        give "done"
`;

const approval = (policy = "", blocks = "") =>
  `skill Main
    do
        human.approve
            with context as "pay 10"
${policy.split(";").filter(Boolean).map((line) => `            with ${line}\n`).join("")}            into decision
${blocks}        give decision
`;

Deno.test("each turn of a loop needs its own approval, and no effect or message is repeated", async () => {
  using program = new BoundProgram(LOOP, APPEND);
  const first = await finish(program.startRun());
  assert.deepEqual([first.code, program.calls], [3, ["Append(a)"]]);
  const printed = (stderr: string) => stderr.match(/touba (runs approve .*)/)![1].split(" ");
  const second = await program.touba(printed(first.stderr));
  assert.deepEqual([second.code, second.stdout, program.calls], [3, "a approved\n", ["Append(a)", "Append(b)"]]);
  assert.match((await program.touba(printed(first.stderr))).stderr, /RunNotWaiting/, "the first command serves once");
  const third = await program.touba(printed(second.stderr));
  assert.deepEqual([third.code, third.stdout, program.calls], [0, "b approved\n", ["Append(a)", "Append(b)"]]);
});

Deno.test("an answer given ahead serves one occurrence, and an unknown ref is refused", async () => {
  using program = new BoundProgram(LOOP, APPEND);
  const one = await program.run({ humanDecisions: { [node("approval", 3)]: "approved" } });
  assert.deepEqual([one.reason, one.pending_approvals[0].context], ["human_approval_pending", "b"]);
  assertResult(await program.run({ humanDecisions: { [node("approval", 3)]: ["approved", "approved"] } }), "done");
  const unknown = await program.run({ humanDecisions: { [node("approval", 2)]: "approved" } });
  assert.deepEqual([unknown.reason, unknown.errors[0].help], [
    "InvalidHumanDecisions",
    `did you mean ${node("approval", 3)}?`,
  ]);
});

Deno.test("a rejection stops the run with exit 4, unless a block takes it", async () => {
  using plain = new BoundProgram(approval());
  const stopped = await plain.report("runs", "reject", (await plain.run()).run_id);
  assert.deepEqual([stopped.code, stopped.reason], [4, "human_approval_rejected"]);

  using handled = new BoundProgram(approval("", "            on rejected\n                give decision\n"));
  const given = await handled.report("runs", "reject", (await handled.run()).run_id, "--comment", "too much");
  assertResult(given, {
    decision: "rejected",
    comment: { present: true, value: "too much" },
    decided_by: { present: false },
    decided_at: { present: true, value: given.result.decided_at.value },
  });
  assert.doesNotMatch(JSON.stringify(given.trace), /too much|pay 10/);
});

Deno.test("a passed deadline beats any decision", async () => {
  using program = new BoundProgram(approval("timeout_ms as 500"));
  const { run_id, pending_approvals: [{ expires_at }] } = await program.run();
  await new Promise((wake) => setTimeout(wake, Date.parse(expires_at!) - Date.now() + 5));
  const { code, reason } = await program.report("runs", "approve", run_id);
  assert.deepEqual([code, reason], [4, "human_approval_expired"]);
});

Deno.test("policies fail closed, and a refused signer leaves the run waiting", async () => {
  using program = new BoundProgram(approval('role as "finance";exclude_signers as "bot";distinct_from as "initiator"'));
  assert.equal((await program.run()).reason, "HumanApprovalSignerConflict", "a run with no initiator");
  const { run_id } = await program.run({ initiator: "requester" });
  const sign = async (...flags: string[]) => (await program.report("runs", "approve", run_id, ...flags)).reason;
  assert.equal(await sign("--as", "signer", "--role", "sales"), "HumanApprovalRoleRequired");
  assert.equal(await sign("--role", "finance"), "HumanApprovalSignerConflict");
  assert.equal(await sign("--as", "bot", "--role", "finance"), "HumanApprovalSignerConflict");
  assert.equal(await sign("--as", " Requester", "--role", "finance"), "HumanApprovalSignerConflict");
  assert.equal(await sign("--as", "signer", "--role", "finance"), "completed");
});

Deno.test("distinct_from previous follows the signer into a called skill", async () => {
  const second = approval('distinct_from as "previous"').replace("Main", "Second");
  using program = new BoundProgram(
    approval().replace("    do", "    uses Second\n    do").replace("give decision", "Second") + second,
  );
  const signed = (subject_ref?: string) => ({ decision: "approved", subject_ref });
  const reason = async (first?: string, next?: string) => {
    const humanDecisions = {
      [node("approval", 1)]: signed(first),
      [node("approval", 1).replaceAll("Main", "Second")]: signed(next),
    };
    return (await program.run({ humanDecisions })).reason;
  };
  assert.equal(await reason("one", "one"), "HumanApprovalSignerConflict");
  assert.equal(await reason(undefined, "two"), "HumanApprovalSignerConflict");
  assert.equal(await reason("one", "two"), "completed");
});

Deno.test("a tool's policy approves exact arguments, and the manifest only adds to it", async () => {
  const source = `${TOOL}    human.approve\n        with role as "finance"\n`;
  using program = new BoundProgram(source, { Append: { ...APPEND.Append, approval_policy: { role: "audit" } } });
  const decide = (decision: object) =>
    program.run({
      inputs: { line: "a" },
      humanDecisions: { "approval:tool:t/Append": { decision: "approved", ...decision } },
    });
  const roles = ["finance", "audit"];
  assert.equal((await decide({ roles })).reason, "HumanApprovalArgumentsMismatch");
  assert.equal((await decide({ roles, arguments: { line: "b" } })).reason, "HumanApprovalArgumentsMismatch");
  for (const role of roles) {
    assert.equal((await decide({ roles: [role], arguments: { line: "a" } })).reason, "HumanApprovalRoleRequired");
  }
  assert.deepEqual(program.calls, []);
  assertResult(await decide({ roles, arguments: { line: "a" } }), "a");
});

Deno.test("the approver sees characters that would hide", async () => {
  using program = new BoundProgram(TOOL, { Append: { ...APPEND.Append, approval_policy: {} } });
  const { code, stderr } = await program.command("--inputs-json", '{"line":"a\\u200bb\\u202ec\\r"}');
  assert.equal(code, 3);
  assert.ok(stderr.includes('"line": "a\\u{200b}b\\u202ec\\r"'), stderr);
});

const ASK = `skill Main
    gives Text
    do
        ask
            with prompt as "Which one?"
            into choice
        give choice
`;

Deno.test("ask is answered ahead or after a pause, and never with a secret", async () => {
  using program = new BoundProgram(ASK);
  assertResult(await program.run({ userInputs: { [node("interaction", 1)]: "this" } }), "this");
  const paused = await program.command();
  assert.deepEqual([paused.code, paused.reason, paused.pending_interactions[0].prompt], [
    3,
    "user_input_pending",
    "Which one?",
  ]);
  assert.equal((await program.report("runs", "answer", paused.run_id, SECRET)).reason, "SecretValueInUserInteraction");
  assertResult(await program.report("runs", "answer", paused.run_id, "that"), "that");
});

Deno.test("with no journal, a pause fails and nothing is written", async () => {
  using program = new BoundProgram(ASK);
  assert.deepEqual([(await program.command("--state", "none")).reason, program.exists(".touba")], [
    "PauseNeedsJournal",
    false,
  ]);
});

/** Runs a command on a pseudo-terminal, and types one line of stdin at each prompt. */
const TERMINAL = `
import os, pty, sys
lines, screen = sys.stdin.buffer.readlines(), b""
pid, terminal = pty.fork()
if pid == 0: os.execv(sys.argv[1], sys.argv[1:])
try:
    while chunk := os.read(terminal, 4096):
        screen += chunk
        if lines and screen.endswith((b"later: ", b"name: ", b"between: ", b"\\n> ")): os.write(terminal, lines.pop(0))
except OSError: pass
print(screen.decode())
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))
`;

Deno.test("on a terminal Touba asks", async () => {
  using program = new BoundProgram(
    ASK.replace("        give", approval('role as "finance"').split("do\n")[1].replace("give decision\n", "give")),
  );
  const type = (stdin: string) =>
    finish(program.spawn(["python3", "-c", TERMINAL, ...TOUBA, "run", "t.tb", "--output", "result"], { stdin }));
  const approved = await type("café\nmaybe\ny\nsigner\nsales, finance\n");
  assert.equal(approved.code, 0, approved.stdout);
  assert.match(approved.stdout, /Which one\?[^]*"pay 10"[^]*"café"/);
  assert.equal((await type("x\n\n")).code, 3);
});

Deno.test("a checkpoint is private, serves once, and needs its journal", async () => {
  using program = new BoundProgram(LOOP, APPEND);
  assert.equal((await program.command("--human-checkpoint-out", "one.json")).code, 3);
  assert.equal(Deno.statSync(program.path("one.json")).mode! & 0o777, 0o600);
  const decisions = JSON.stringify({ [node("approval", 3)]: "approved" });
  const resume = (file: string, ...flags: string[]) =>
    program.command("--human-resume-checkpoint", file, "--human-decisions-json", decisions, ...flags);

  program.write("edited.json", program.read("one.json").replace('"context": "a"', '"context": "z"'));
  assert.equal((await resume("edited.json")).reason, "HumanApprovalCheckpointIntegrityMismatch");
  assert.equal((await resume("one.json", "--state", "other.sqlite")).reason, "HumanApprovalCheckpointJournalMissing");
  program.write("copy.json", program.read("one.json").replaceAll("\n", "\r\n"));
  assert.equal((await resume("copy.json", "--human-checkpoint-out", "two.json")).code, 3);
  assert.equal((await resume("one.json")).reason, "HumanApprovalCheckpointAlreadyConsumed");
  const done = await resume("two.json");
  assertResult(done, "done");
  assert.deepEqual([program.calls, payloads(done, "human_approval_decided").length], [["Append(a)", "Append(b)"], 2]);
});

Deno.test("a checkpoint keeps its run's lock and inputs, whatever the command leaves out", async () => {
  using program = new BoundProgram(`${TOOL}    human.approve\n`, APPEND);
  await program.touba(["supply-chain", "generate", "--air", "t.tb", "--manifest", "m.json", "--out", "l.json"]);
  await program.command(
    "--inputs-json",
    '{"line":"a"}',
    "--supply-chain-lock",
    "l.json",
    "--human-checkpoint-out",
    "c.json",
  );
  const decisions = JSON.stringify({ "approval:tool:t/Append": { decision: "approved", arguments: { line: "a" } } });
  const resume = (...flags: string[]) =>
    program.report("run", "t.tb", "--human-resume-checkpoint", "c.json", "--human-decisions-json", decisions, ...flags);

  const handler = program.read("handlers/Append.mjs");
  program.write("handlers/Append.mjs", `${handler}// edited`);
  assert.equal((await resume()).reason, "HandlerChanged");
  program.write("handlers/Append.mjs", handler);
  assert.equal((await resume("--inputs-json", '{"line":"b"}')).reason, "InvalidRunOptions");
  assert.equal((await resume("--max-tool-calls", "0")).reason, "InvalidRunOptions");
  assertResult(await resume("--inputs-json", '{"line":"a"}'), "a");
});

Deno.test("a decision given ahead and refused leaves its approval open", async () => {
  using program = new BoundProgram(approval('role as "finance"'));
  const { run_id, reason } = await program.run({ humanDecisions: { [node("approval", 1)]: "approved" } });
  assert.equal(reason, "HumanApprovalRoleRequired");
  assert.equal((await program.report("runs", "approve", run_id, "--role", "finance")).reason, "completed");
});

Deno.test("a secret is no initiator's name", async () => {
  using program = new BoundProgram(approval());
  const result = await program.run({ initiator: SECRET });
  assert.deepEqual([result.reason, JSON.stringify(result).includes(SECRET)], ["SecretValueInUserInteraction", false]);
});
