/**
 * Whether a value is unlikely to appear in a result by chance. `postgres`, `200000` and `SHOP`, for example, are not.
 */
export function isDistinctive(value: string): boolean {
  const text = value.trim();
  if (text.length >= 20) return true;
  const changesOfKind = text.match(/[a-z](?=[A-Z\d])|[A-Z](?=\d)|\d(?=[A-Za-z])|[^\w\s./:-]/g) ?? [];
  return text.length >= 12 && changesOfKind.length >= 3;
}
