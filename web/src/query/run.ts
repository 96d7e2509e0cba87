import { useEffect, useRef, useState } from "preact/hooks";
import { changes, type QueryOptions, query } from "../lib/api";
import { asError } from "../lib/load";
import { isQuery, type Span } from "../lib/sql";
import type { QueryReply, QueryStats } from "../lib/types";
import { columnsOf } from "../lib/values";
import { remember } from "./drafts";

export type Request = QueryOptions & { span: Span };

export interface Result extends QueryReply {
  columns: string[];
  /** The statement only reads, so it may be run again unasked. */
  repeatable: boolean;
}

export interface Outcome {
  request: Request;
  result?: Result;
  error?: Error;
}

export type Run = ReturnType<typeof useRun>;

export const elapsed = (s: QueryStats) => (s.throttled_time_micros + s.plan_time_micros + s.execute_time_micros) / 1000;

/** Runs one statement at a time. The server stops a statement whose request is aborted. */
export function useRun() {
  const [outcome, setOutcome] = useState<Outcome>();
  const [running, setRunning] = useState(false);
  const inFlight = useRef<{ stop: AbortController; reads: boolean }>(null);
  // Leaving the page abandons a query, and lets a change finish.
  useEffect(() => () => void (inFlight.current?.reads && inFlight.current.stop.abort()), []);

  /** A refresh shows no sign of running, and stays out of the history. */
  async function start(request: Request, refresh = false) {
    if (refresh && inFlight.current) return;
    inFlight.current?.stop.abort();
    const { span } = request;
    const mine = { stop: new AbortController(), reads: isQuery(span.text) };
    inFlight.current = mine;
    setRunning(!refresh);
    const next: Outcome = { request };
    try {
      const reply = await query(span.text, { ...request, signal: mine.stop.signal });
      const columns = reply.column_fields?.map((column) => column.name) ?? columnsOf(reply.results);
      next.result = { ...reply, columns, repeatable: mine.reads && reply.last_offset === undefined };
      if (!next.result.repeatable) changes.set(changes.get() + 1);
      else if (!refresh) remember({ sql: span.text.trim(), at: Date.now(), rows: reply.results.length, millis: elapsed(reply.stats) });
    } catch (error) {
      next.error = asError(error);
    }
    if (inFlight.current !== mine) return;
    inFlight.current = null;
    setOutcome(next);
    setRunning(false);
  }
  const cancel = () => {
    const { stop, reads } = inFlight.current ?? {};
    stop?.abort(new Error(reads ? "The query was cancelled." : "The statement was cancelled, unless it had just finished."));
  };
  return { outcome, running, start, cancel };
}
