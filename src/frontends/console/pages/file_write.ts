import { html } from "hono/html";
import type { FileBefore, FileWrite } from "../../../host/file_before.ts";
import { difference } from "./difference.ts";
import { folded, type Html, time } from "./parts.ts";
import { sizeOf, text, value } from "./value.ts";

const NOT_COMPARED = {
  too_large: "is too large to compare",
  not_text: "is not text",
  holds_secret: "holds a secret, and so is not shown",
};

/** What a write would do to its file: in a word or two, and in full. */
export function fileWrite({ path, content }: FileWrite, before: FileBefore): { gist: string; view: Html } {
  const view = (words: string, rest: Html): Html =>
    html`
      <p class="file">${text(path, "path")}</p>
      <p class="muted small">${words} Checked ${time(new Date().toISOString())}.</p>
      ${rest}
    `;
  if (before === "absent") {
    return { gist: "new file", view: view("This file is new.", value(content, 1, "content")) };
  }
  if (typeof before === "string") {
    const words = `This replaces a file that ${NOT_COMPARED[before]}.`;
    return { gist: "replaces a file", view: view(words, value(content, 1, "content")) };
  }
  const whole = folded(`The whole new text: ${sizeOf(content)}`, text(content, "content"));
  if (before.text === content) return { gist: "no change", view: view("The file already holds this text.", whole) };
  const changes = difference(before.text, content, true);
  return { gist: changes.tally, view: view("This changes a file that exists.", html`${changes.view}${whole}`) };
}
