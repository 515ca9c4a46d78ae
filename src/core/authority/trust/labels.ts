/**
 * Labels say which untrusted data a value was computed from. A label is plain JSON, and travels beside its value, never
 * inside it. `undefined` means trusted, and every function here returns at once in that case.
 */

/** Where untrusted data came in. */
export interface Source {
  kind: "tool" | "input" | "webhook" | "resource" | "prompt" | "client";
  /** The tool, the input's name, the trigger, the server or the identity. */
  ref: string;
  /** For a tool, the first call whose result was used. */
  call_id?: string;
}

/**
 * `sources` hold for the whole value, and a record's `fields` may each have more. Lists and Optionals have the label of
 * what they hold. A call's arguments are one record.
 */
export type Label = { sources: Source[]; fields: { name: string; label: Label }[] } | undefined;

/** Below this depth a record is labelled as a whole, so that a recursive type cannot grow a label without end. */
const MAX_DEPTH = 4;

export function untrusted(...sources: Source[]): Label {
  return sources.length > 0 ? { sources, fields: [] } : undefined;
}

/** The label of a value that may come from either. */
export function join(a: Label, b: Label): Label {
  if (a === undefined || b === undefined || a === b) return a ?? b;
  const names = new Set([...a.fields, ...b.fields].map(({ name }) => name));
  return {
    sources: union(a.sources, b.sources),
    fields: [...names].map((name) => ({ name, label: join(ownField(a, name), ownField(b, name)) })),
  };
}

/** The label of a value that was computed from all of another. */
export function whole(label: Label): Label {
  return label === undefined || label.fields.length === 0 ? label : untrusted(...sourcesOf(label));
}

/**
 * The part of a label that applies to the whole value, without the labels of its fields. A list's length has this
 * label.
 */
export function outer(label: Label): Label {
  return label === undefined || label.fields.length === 0 ? label : untrusted(...label.sources);
}

export function fieldLabel(label: Label, name: string): Label {
  if (label === undefined) return undefined;
  return label.sources.length === 0 ? ownField(label, name) : join(outer(label), ownField(label, name));
}

export function recordLabel(fields: Iterable<readonly [name: string, label: Label]>): Label {
  const labelled = [];
  for (const [name, label] of fields) if (label) labelled.push({ name, label: cut(label, MAX_DEPTH) });
  return labelled.length > 0 ? { sources: [], fields: labelled } : undefined;
}

/** Every source of any part of a value, each once. */
export function sourcesOf(label: Label): Source[] {
  if (label === undefined) return [];
  return label.fields.reduce((sources, field) => union(sources, sourcesOf(field.label)), label.sources);
}

const errorLabels = new WeakMap<Error, Label>();

/** Notes that an error's code or message came from untrusted data, for whoever catches and reads it. */
export function labelError<Thrown extends Error>(error: Thrown, label: Label): Thrown {
  if (label) errorLabels.set(error, join(errorLabels.get(error), whole(label)));
  return error;
}

export function errorLabel(error: Error): Label {
  return errorLabels.get(error);
}

function ownField({ fields }: NonNullable<Label>, name: string): Label {
  return fields.find((field) => field.name === name)?.label;
}

/** Two calls of one tool are one source, so that a label stays small however long a loop runs. */
function union(some: Source[], more: Source[]): Source[] {
  if (some.length === 0) return more;
  const added = more.filter(({ kind, ref }) => !some.some((each) => each.kind === kind && each.ref === ref));
  return added.length === 0 ? some : [...some, ...added];
}

function cut(label: Label, depth: number): Label {
  if (label === undefined || label.fields.length === 0) return label;
  if (depth === 0) return whole(label);
  return { ...label, fields: label.fields.map(({ name, label }) => ({ name, label: cut(label, depth - 1) })) };
}
