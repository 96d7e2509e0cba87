// The little that the console needs to know of SQL's spelling. The server does all the parsing.

export interface Named {
  workspace: string;
  name: string;
}

export const DEFAULT_WORKSPACE = "commons";

const reserved = new Set(
  `and as between case distinct else except false from having in intersect is join like not null on or select then true undefined
  union when where with current_date current_time current_timestamp current_user`.split(/\s+/),
);

export const quoteName = (name: string) =>
  /^[A-Za-z_]\w*$/.test(name) && !reserved.has(name.toLowerCase()) ? name : `"${name.replaceAll('"', '""')}"`;
export const quoteString = (text: string) => `'${text.replaceAll("'", "''")}'`;
export const unquote = (name: string) => (/^["`]/.test(name) ? name.slice(1, -1).replaceAll('""', '"') : name);
export const fullName = (of: Named) => `${of.workspace}.${of.name}`;
export const spell = (of: Named) => (of.workspace === DEFAULT_WORKSPACE ? "" : `${quoteName(of.workspace)}.`) + quoteName(of.name);

const tokens = /--.*|\/\*[\s\S]*?(?:\*\/|$)|\b[eE]'(?:\\[\s\S]|[^'\\])*'?|'[^']*'?|"[^"]*"?|`[^`]*`?|(\$\w*\$)[\s\S]*?(?:\1|$)|;/g;
const withoutComments = (sql: string) => sql.replace(tokens, (token) => (/^(--|\/\*)/.test(token) ? " " : token));

/** A part of the editor's text, and where it starts. */
export interface Span {
  text: string;
  from: number;
}

/** The statement around a position, or failing that the nearest one before it. */
export function statementAt(sql: string, position: number): Span {
  const ends = [...sql.matchAll(tokens)].filter((token) => token[0] === ";").map((token) => token.index);
  const spans = [...ends, sql.length]
    .map((end, i) => ({ from: (ends[i - 1] ?? -1) + 1, end }))
    .map(({ from, end }) => ({ from, text: sql.slice(from, end) }))
    .filter((span) => withoutComments(span.text).trim());
  return spans.findLast((span) => span.from + span.text.search(/\S/) <= position) ?? spans[0] ?? { text: "", from: 0 };
}

/** Whether a statement starts as a query does. Only those are remembered, since others may hold a password. */
export const isQuery = (sql: string) => /^[\s(]*(select|with|values)\b/i.test(withoutComments(sql));

/** The offset of the server's line and column, which counts code points from 1. */
export function offsetOf(sql: string, line: number, column: number): number {
  const lines = sql.split("\n");
  const before = [...(lines[line - 1] ?? "")].slice(0, column - 1).join("");
  return [...lines.slice(0, line - 1), before].join("\n").length;
}
