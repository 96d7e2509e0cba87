import { kindOf, member, type Row, textOf, type Value } from "./values";

function cell(v: Value): string {
  if (v === null || v === undefined) return "";
  let text = textOf(v);
  if (kindOf(v) === "number") return text;
  if (/^[\t\r\n]|^\s*[=+\-@＝＋－＠]/.test(text)) text = `'${text}`;
  // A spreadsheet may part cells at a semicolon or tab, and so find a formula in the middle of one.
  return text === "" || /[",;\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

/** CSV for a spreadsheet: no cell can start a formula, and a byte order mark says that it is UTF-8. */
export function toCSV(columns: string[], rows: Row[]): string {
  const line = (cells: Value[]) => `${cells.map(cell).join(",")}\r\n`;
  return `\ufeff${line(columns)}${rows.map((row) => line(columns.map((name) => member(row, name)))).join("")}`;
}

export const toJSONLines = (rows: Row[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");

export function download(name: string, text: string) {
  const link = Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(new Blob([text])) });
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
