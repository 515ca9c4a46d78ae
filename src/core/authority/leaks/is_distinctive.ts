/** Whether a value is unlikely to turn up in an honest result, as `postgres`, `200000` and `SHOP` would. */
export function isDistinctive(value: string): boolean {
  const text = value.trim();
  if (text.length >= 20) return true;
  const changesOfKind = text.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])|[^\w\s./:-]/g) ?? [];
  return text.length >= 12 && changesOfKind.length >= 3;
}
