import { store } from "./store";
import type { Parameter, QueryReply } from "./types";
import { parseExact, type Row } from "./values";

export const API = new URL("../v1/orgs/self/", location.href).href;

/** The key lasts as long as the tab. */
export const apiKey = store("", { in: sessionStorage, as: "key" });
/** Who is signed in: null for nobody, and undefined until that is known. */
export const user = store<string | null | undefined>(undefined);
/** Counts the changes made here, after which lists are read again. */
export const changes = store(0);

export class ApiError extends Error {
  status = 0;
  line?: number | null;
  column?: number | null;
}

/** A template tag for paths, which escapes what is put into them. */
export const path = (fixed: TemplateStringsArray, ...parts: string[]) => String.raw(fixed, ...parts.map(encodeURIComponent));

const unreachable = () => new ApiError("The server cannot be reached.");

function decode<T>(status: number, text: string, exact = false): T {
  let body: { message?: string };
  try {
    body = (exact ? parseExact : JSON.parse)(text);
  } catch {
    throw new ApiError(`The server's reply cannot be read (status ${status}).`);
  }
  if (status === 401) user.set(null);
  if (status !== 200) throw Object.assign(new ApiError(), body, { status });
  return body as T;
}

interface Options {
  signal?: AbortSignal;
  /** The reply holds documents, whose numbers must keep their digits. */
  exact?: boolean;
}

export async function call<T>(method: string, to: string, body?: unknown, { signal, exact }: Options = {}): Promise<T> {
  const request = { method, signal, headers: { Authorization: `ApiKey ${apiKey.get()}` }, cache: "no-store" } as const;
  const [status, text] = await fetch(API + to, { ...request, body: body instanceof Blob ? body : JSON.stringify(body) })
    .then(async (reply) => [reply.status, await reply.text()] as const)
    .catch(() => Promise.reject(signal?.aborted ? signal.reason : unreachable()));
  return decode(status, text, exact);
}

export const get = async <T>(to: string, signal?: AbortSignal) => (await call<{ data: T }>("GET", to, undefined, { signal })).data;

/** Makes a call that changes something. */
export async function change<T = unknown>(method: string, to: string, body?: unknown): Promise<T> {
  const { data } = await call<{ data: T }>(method, to, body);
  changes.set(changes.get() + 1);
  return data;
}

export interface QueryOptions {
  parameters?: Parameter[];
  limit?: number;
  /** Empty for the default. */
  engine?: string;
}

export async function query(sql: string, options: QueryOptions & { signal?: AbortSignal } = {}) {
  const body = { sql: { query: sql, parameters: options.parameters, default_row_limit: options.limit } };
  const reply = await call<QueryReply>("POST", options.engine ? path`virtualinstances/${options.engine}/queries` : "queries", body, {
    signal: options.signal,
    exact: true,
  });
  // A failure after the first megabyte comes with rows, which are not the whole answer.
  if (reply.query_errors?.[0]) throw Object.assign(new ApiError(), reply.query_errors[0]);
  return reply;
}

/** The rows of one of the console's own queries. */
export const rows = async <T = Row>(sql: string, signal?: AbortSignal) => (await query(sql, { signal })).results as T[];

/** Sends a file. Unlike fetch, XMLHttpRequest tells how much has gone. */
export function upload<T>(to: string, file: Blob, idempotencyKey: string, onProgress: (share: number) => void): Promise<T> {
  return new Promise<XMLHttpRequest>((resolve, reject) => {
    const request = new XMLHttpRequest();
    request.open("POST", API + to);
    request.setRequestHeader("Authorization", `ApiKey ${apiKey.get()}`);
    request.setRequestHeader("Idempotency-Key", idempotencyKey);
    request.upload.onprogress = (event) => onProgress(event.loaded / event.total);
    request.onload = () => resolve(request);
    request.onerror = () => reject(unreachable());
    request.send(file);
  }).then((request) => decode<{ data: T }>(request.status, request.responseText).data);
}
