import { createScanner, findNodeAtLocation, type Node, parseTree } from "jsonc-parser";

/** Edits a JSONC text in place, so that every comment, space and line ending stays where it was. */
export class JsonEditor {
  #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  get text(): string {
    return this.#text;
  }

  /** Adds a key that is not there yet, and any missing object above it. */
  add(path: string[], value: unknown): void {
    const [above, key] = [path.slice(0, -1), path.at(-1)!];
    const parent = this.#find(above);
    if (parent) this.#insert(parent, `${JSON.stringify(key)}: `, value);
    else this.add(above, { [key]: value });
  }

  append(path: string[], item: unknown): void {
    const list = this.#find(path);
    if (list) this.#insert(list, "", item);
    else this.add(path, [item]);
  }

  replace(path: (string | number)[], value: string): void {
    const { offset, length } = this.#find(path)!;
    this.#text = this.#text.slice(0, offset) + JSON.stringify(value) + this.#text.slice(offset + length);
  }

  /** Removes an item of a list, with its comma and its line if it has one to itself. */
  removeItem(path: string[], index: number): void {
    const items = this.#find(path)!.children!;
    const { offset, length } = items[index]!;
    const text = this.#text;
    const comma = /^\s*,/.exec(text.slice(offset + length))?.[0].length ?? 0;
    let before = text.slice(0, offset).replace(/(\r?\n)?[ \t]*$/, "");
    const previous = items[index - 1];
    if (comma === 0 && previous) {
      const end = previous.offset + previous.length;
      before = before.slice(0, end) + before.slice(end).replace(/^(\s*),/, "$1");
    }
    // What follows a line comment must stay on a line of its own.
    const rest = text.slice(offset + length + comma);
    const endsInComment = /\/\/[^\n"]*$/.test(before) && !/^[ \t]*\r?\n/.test(rest);
    this.#text = before + (endsInComment ? "\n" : "") + rest;
  }

  #find(path: (string | number)[]): Node | undefined {
    // The BOM is replaced with a space, not removed, so that every offset still matches the text.
    return findNodeAtLocation(parseTree(this.#text.replace(/^\ufeff/, " "), [], { allowTrailingComma: true })!, path);
  }

  #insert(container: Node, label: string, value: unknown): void {
    const text = this.#text;
    const close = container.offset + container.length - 1;
    const end = text.slice(0, close).trimEnd().length;
    const last = container.children?.at(-1);
    const lastEnd = last ? last.offset + last.length : end;
    const hasTrailingComma = firstToken(text.slice(lastEnd)) === ",";
    const newline = text.match(/\r\n?|\n/)?.[0] ?? "\n";
    const unit = text.match(/^[ \t]+(?=")/m)?.[0] ?? "  ";
    const outer = indentAt(text, container.offset);
    const isClosedBelow = /[\r\n]/.test(text.slice(end, close));

    let addition: string;
    if (isClosedBelow || (!last && typeof value === "object")) {
      const lines = `\n${label}${JSON.stringify(value, null, unit)}`.replaceAll("\n", newline + outer + unit);
      addition = lines + (hasTrailingComma ? "," : "") + (isClosedBelow ? "" : newline + outer);
    } else addition = `${last ? " " : ""}${label}${JSON.stringify(value)}`;
    const comma = last && !hasTrailingComma ? "," : "";
    this.#text = text.slice(0, lastEnd) + comma + text.slice(lastEnd, end) + addition + text.slice(end);
  }
}

function firstToken(text: string): string | undefined {
  const scanner = createScanner(text, true);
  scanner.scan();
  return text[scanner.getTokenOffset()];
}

function indentAt(text: string, offset: number): string {
  return text.slice(0, offset).split(/[\r\n]/).at(-1)!.match(/^[ \t]*/)![0];
}
