import { isCallable, type Program } from "../../../core/air/program.ts";
import { uncalled } from "../../../core/authority/grants/callers.ts";
import type { Manifest } from "../../../core/authority/manifest/manifest.ts";
import { isServerTool } from "../../../core/authority/servers/server_refs.ts";
import { labelOf } from "../../../core/authority/trust/label_of.ts";
import {
  fieldLabel,
  join,
  type Label,
  outer,
  recordLabel,
  type Source,
  sourcesOf,
  untrusted,
  whole,
} from "../../../core/authority/trust/labels.ts";
import { exposureOf, inputsLabel, isLookup, resultLabel } from "../../../core/authority/trust/untrusted_data.ts";
import { fixedExpressions } from "../../../core/runtime/fixed_arguments.ts";

/** Works out where untrusted data can go, with the rules that a run follows, by taking every branch at once. */
import type * as Air from "../../../core/air/model.ts";

/** A way for untrusted data to choose the target of a tool's side effect, or what a lookup returns. */
export interface UntrustedPath {
  source: Source;
  /** The callers, from an entry down to the one that calls the tool. */
  via: Air.Ref[];
  tool: Air.Tool;
  /** Empty when the tool takes nothing, and the choice is whether to call it. */
  targets: string[];
  /** Set when the data only chooses which of the owner's records a lookup gives, and the result is then trusted. */
  isLookup: boolean;
}

/** What a call may give back. */
interface Summary {
  result: Label;
  error: Label;
}

/** One way in which a declaration is called. */
interface Context extends Summary {
  callable: Air.Routine | Air.Agent;
  label: Label;
  steeredBy: Label;
  via: Air.Ref[];
  /** The callers to analyse again when this summary grows. */
  callers: Set<Context>;
}

type Names = Map<string, Label>;

/** Past this many, further ways to call a declaration are merged. That may report extra paths, but never misses one. */
const MAX_CONTEXTS = 32;

export function untrustedPaths(program: Program, manifest: Manifest): UntrustedPath[] {
  const analysis = new Analysis(program, manifest);
  for (const { ref, target_ref, arguments: args } of program.all("trigger")) {
    if (!manifest.value.triggers.get(ref)?.enabled) continue;
    const payload = untrusted({ kind: "webhook", ref });
    const label = recordLabel(args.filter((each) => "payload_path" in each).map(({ name }) => [name, payload]));
    analysis.enter(program.callable(target_ref), label);
  }
  // The declarations that nothing calls come first, so that each path is reported from its real start.
  const inner = program.air.declarations.filter(isCallable).filter(({ kind }) => kind !== "tool");
  for (const entry of [...uncalled(program), ...inner]) {
    if (entry.kind !== "agent" && !isServerTool(entry)) analysis.enter(entry, undefined);
  }
  return [...analysis.paths.values()];
}

class Analysis {
  readonly paths = new Map<string, UntrustedPath>();
  readonly #contexts = new Map<Air.Ref, Map<string, Context>>();
  readonly #pending = new Set<Context>();

  constructor(readonly program: Program, private readonly manifest: Manifest) {}

  enter(entry: Air.Callable, label: Label): void {
    const named = inputsLabel(this.manifest, entry.takes.map(({ name }) => name));
    this.call(undefined, entry, join(label, named));
    // Labels only grow and there are finitely many, so this ends.
    for (const context of this.#pending) {
      this.#pending.delete(context);
      const { callable } = context;
      const found = callable.kind === "agent"
        ? this.#readAgent(context, callable)
        : new BodyReader(this, context).read(callable);
      const grown = { result: join(context.result, found.result), error: join(context.error, found.error) };
      if (keyOf(grown.result, grown.error) === keyOf(context.result, context.error)) continue;
      Object.assign(context, grown);
      for (const caller of context.callers) this.#pending.add(caller);
    }
  }

  /** Returns what is known so far about a call. Its caller is analysed again when more becomes known. */
  call(caller: Context | undefined, callee: Air.Callable, label: Label, steeredBy = caller?.steeredBy): Summary {
    const via = caller ? [...caller.via, caller.callable.ref] : [];
    if (callee.kind === "tool") return this.#callTool(callee, label, steeredBy, via);
    const known = this.#contexts.getOrInsertComputed(callee.ref, () => new Map());
    const exact = keyOf(label, steeredBy);
    const key = known.has(exact) || known.size < MAX_CONTEXTS ? exact : "merged";
    let context = known.get(key);
    if (!context) {
      context = { callable: callee, label, steeredBy, via, callers: new Set(), result: undefined, error: undefined };
      known.set(key, context);
      this.#pending.add(context);
    } else if (key === "merged") {
      const before = keyOf(context.label, context.steeredBy);
      Object.assign(context, { label: join(context.label, label), steeredBy: join(context.steeredBy, steeredBy) });
      if (keyOf(context.label, context.steeredBy) !== before) this.#pending.add(context);
    }
    if (caller) context.callers.add(caller);
    return context;
  }

  #callTool(tool: Air.Tool, label: Label, steeredBy: Label, via: Air.Ref[]): Summary {
    const binding = this.manifest.value.bindings.get(tool.ref);
    const names = tool.takes.map(({ name }) => name);
    for (const source of binding && exposureOf(binding, names, label, steeredBy)?.sources || []) {
      const { targets } = exposureOf(binding!, names, onlyFrom(source, label), steeredBy)!;
      this.#add({ source, via, tool, targets, isLookup: false });
    }
    for (const source of binding && isLookup(binding) ? sourcesOf(label) : []) {
      const targets = names.filter((name) => fieldLabel(onlyFrom(source, label), name));
      this.#add({ source, via, tool, targets, isLookup: true });
    }
    const result = resultLabel(tool, binding, label);
    return { result, error: result ?? whole(label) };
  }

  #add(path: UntrustedPath): void {
    const key = JSON.stringify([path.source, path.via.at(-1), path.tool.ref, path.isLookup]);
    const known = this.paths.get(key) ?? path;
    this.paths.set(key, { ...known, targets: [...new Set([...known.targets, ...path.targets])] });
  }

  /** A model may call what it uses in any order, so it is taken to have seen all that they can give. */
  #readAgent(context: Context, agent: Air.Agent): Summary {
    let seen = join(whole(context.label), context.result);
    const before = seen;
    for (const callee of agent.uses.map((ref) => this.program.callable(ref))) {
      const fixed = new Map(fixedExpressions(agent, callee).map(({ name, value }) => [name, value]));
      const label = recordLabel(callee.takes.map(({ name }) => {
        const value = fixed.get(name);
        return [name, value ? labelOf(value, (input) => fieldLabel(context.label, input)) : before];
      }));
      const { result, error } = this.call(context, callee, label, join(context.steeredBy, before));
      seen = join(seen, whole(join(result, error)));
    }
    if (keyOf(seen) !== keyOf(before)) this.#pending.add(context);
    return { result: seen, error: seen };
  }
}

/** Analyses one body, mirroring how the runtime's `Body` executes it. */
class BodyReader {
  #result: Label;
  #error: Label;
  /** A body that runs off its end gives the last value that a statement produced. */
  #produced: Label;

  constructor(private readonly analysis: Analysis, private readonly context: Context) {}

  read(routine: Air.Routine): Summary {
    const inputs: Names = new Map(routine.takes.map(({ name }) => [name, fieldLabel(this.context.label, name)]));
    if (this.#block(routine.body, new Map(inputs), new Map())) this.#result = join(this.#result, this.#produced);
    for (const { fallback_ref } of routine.on_failure) {
      if (fallback_ref === null) continue;
      this.#result = join(this.#result, this.#call({ target_ref: fallback_ref, arguments: null }, inputs).result);
    }
    return { result: this.#result, error: this.#error };
  }

  /** Gives whether the block's end can be reached. `carried` collects what `next` hands to the loop around it. */
  #block(statements: Air.Statement[], names: Names, carried: Names): boolean {
    return statements.every((statement) => this.#statement(statement, names, carried));
  }

  #statement(statement: Air.Statement, names: Names, carried: Names): boolean {
    const inner = (body: Air.Statement[], name: string | null = null, label?: Label): boolean =>
      this.#block(body, withName(names, name, label), carried);
    switch (statement.kind) {
      case "bind":
        return this.#produce(names, statement.name, labelIn(names, statement.value));
      case "call":
      case "parallel":
        return this.#callStatement(statement, names, carried);
      case "give":
        if (statement.value) this.#result = join(this.#result, labelIn(names, statement.value));
        return false;
      case "fail":
        this.#error = join(this.#error, whole(labelIn(names, statement.message)));
        return false;
      case "stop":
        return false;
      case "next":
        for (const { name, value } of statement.values) {
          carried.set(name, join(carried.get(name), labelIn(names, value)));
        }
        return false;
      case "if":
        return [
          ...statement.branches.map(({ condition, present_as, body }) =>
            inner(body, present_as, labelIn(names, condition))
          ),
          inner(statement.otherwise),
        ].includes(true);
      case "match":
        return statement.cases.map(({ body }) => inner(body)).includes(true);
      case "for":
      case "while":
        this.#loop(statement, names);
        return true;
      case "approval":
        this.#produce(names, statement.into, undefined);
        for (const body of [statement.on_rejected, statement.on_expired]) inner(body ?? []);
        return true;
      case "ask":
      case "now":
        return this.#produce(names, statement.into, undefined);
      case "show":
      case "wait":
        return true;
    }
  }

  #produce(names: Names, name: string | null, label: Label): true {
    if (name !== null) names.set(name, label);
    this.#produced = join(this.#produced, label);
    return true;
  }

  #callStatement(node: Air.Call | Air.Parallel, names: Names, carried: Names): boolean {
    const items = node.kind === "parallel" ? labelIn(names, node.collection) : undefined;
    const summary = this.#call(node, node.kind === "parallel" ? withName(names, node.variable, items) : names);
    // A list's length affects the results of a `parallel`, and its error for too many items.
    let result = join(summary.result, outer(items));
    this.#error = join(this.#error, outer(items));
    for (const { failure_as, body } of node.on_failure ?? []) {
      const inner = withName(names, failure_as, join(summary.error, outer(items)));
      if (this.#block(body, inner, carried) && node.into !== null) result = join(result, inner.get(node.into));
    }
    return this.#produce(names, node.into, result);
  }

  #call({ target_ref, arguments: args }: Pick<Air.Call, "target_ref" | "arguments">, names: Names): Summary {
    const callee = this.analysis.program.callable(target_ref);
    const label = args
      ? recordLabel(args.map(({ name, value }) => [name, labelIn(names, value)]))
      : recordLabel(callee.takes.map(({ name }) => [name, names.get(name)]));
    const summary = this.analysis.call(this.context, callee, label);
    this.#error = join(this.#error, summary.error);
    return summary;
  }

  /** Analyses the loop's body repeatedly, until the labels of its carried values stop growing. */
  #loop(loop: Air.For | Air.While, names: Names): void {
    const item = loop.kind === "for" ? labelIn(names, loop.collection) : undefined;
    const carried: Names = new Map();
    for (const { name, value } of loop.carries ?? []) {
      carried.set(name, names.set(name, labelIn(names, value)).get(name));
    }
    let before: string;
    do {
      before = keyOf(...carried.values());
      const turn = withName(names, loop.kind === "for" ? loop.variable : null, item);
      const turns = loop.kind === "for" ? outer(item) : whole(labelIn(names, loop.condition));
      for (const [name, label] of carried) turn.set(name, join(label, turns));
      this.#block(loop.body, turn, carried);
      for (const [name, label] of carried) names.set(name, label);
    } while (keyOf(...carried.values()) !== before);
  }
}

function labelIn(names: Names, expression: Air.Expression): Label {
  return labelOf(expression, (name) => names.get(name));
}

/** The names of an inner block. */
function withName(names: Names, name: string | null, label: Label): Names {
  const inner = new Map(names);
  return name === null ? inner : inner.set(name, label);
}

function onlyFrom(source: Source, label: Label): Label {
  if (label === undefined) return undefined;
  const own = label.sources.filter(({ kind, ref }) => kind === source.kind && ref === source.ref);
  return join(untrusted(...own), recordLabel(label.fields.map(({ name, label }) => [name, onlyFrom(source, label)])));
}

/** The same for equal labels, in whatever order they were joined. */
function keyOf(...labels: Label[]): string {
  return labels.map((label) => {
    const sources = label?.sources.map(({ kind, ref }) => `${kind} ${ref}`) ?? [];
    const fields = label?.fields.map(({ name, label }) => `${name}(${keyOf(label)})`) ?? [];
    return [...sources, ...fields].sort().join();
  }).join(";");
}
