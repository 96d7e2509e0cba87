import { useRef, useState } from "preact/hooks";
import { CollectionTable, NoCollections } from "../collections/list";
import { change, get, path } from "../lib/api";
import { bytes, compact, count, millis } from "../lib/format";
import { useGet, useLoad } from "../lib/load";
import { href } from "../lib/route";
import type { Collection } from "../lib/types";
import { ActionButton, Picker } from "../ui/form";
import { Await, Card, Figures, Page, Table } from "../ui/kit";
import { Lines } from "../ui/lines";

interface Moment {
  time_ms: number;
  queries: number;
  query_errors: number;
  query_latency_p50?: number;
  query_latency_p99?: number;
  documents: number;
  data_latency_p50?: number;
  data_latency_p99?: number;
  source_delay?: number;
}

interface RunningQuery {
  query_id: string;
  sql: string;
  executed_by: string;
  stats: { elapsed_time_ms: number };
}

const EVERY = 2000;
const HOUR = 3_600_000;
const perSecond = (n: number) => `${compact(n)}/s`;

const charts: { title: string; about: string; none: string; format: (n: number) => string; series: [string, keyof Moment][] }[] = [
  {
    title: "Data latency",
    about: "From a write until queries see it",
    none: "No writes",
    format: millis,
    series: [
      ["median", "data_latency_p50"],
      ["99th percentile", "data_latency_p99"],
      ["slowest source", "source_delay"],
    ],
  },
  {
    title: "Query latency",
    about: "How long statements take",
    none: "No queries",
    format: millis,
    series: [
      ["median", "query_latency_p50"],
      ["99th percentile", "query_latency_p99"],
    ],
  },
  { title: "Ingest rate", about: "Documents a second", none: "No writes", format: perSecond, series: [["documents", "documents"]] },
  {
    title: "Query rate",
    about: "Statements a second",
    none: "No queries",
    format: perSecond,
    series: [
      ["all", "queries"],
      ["failed", "query_errors"],
    ],
  },
];

function Charts({ span }: { span: number }) {
  const known = useRef<Moment[]>([]);
  const { data = [], error } = useLoad(
    "activity",
    async (signal) => {
      const more = await get<Moment[]>(`activity?after_ms=${known.current.at(-1)?.time_ms ?? 0}`, signal);
      known.current = [...known.current, ...more].slice(-HOUR / EVERY);
      return known.current;
    },
    { every: EVERY },
  );
  const moments = data.filter((m) => m.time_ms > (data.at(-1)?.time_ms ?? 0) - span);
  if (error) return <Await on={{ error }}>{() => null}</Await>;
  return (
    <div class="charts">
      {charts.map(({ title, about, none, format, series }) => {
        const lines = series
          .map(([label, key]) => ({ label, values: moments.map((m) => m[key] ?? null) }))
          .filter((line) => line.values.some(Boolean));
        return (
          <Card key={title} title={title} actions={<span class="muted">{about}</span>}>
            {lines.length > 0 && moments.length > 1 ? (
              <Lines label={title} x={moments.map((m) => m.time_ms)} xLabel="" time="local" series={lines} format={format} />
            ) : (
              <p class="lines idle">{moments.length > 1 ? `${none} in this period` : "Measuring…"}</p>
            )}
          </Card>
        );
      })}
    </div>
  );
}

export function Overview() {
  const [span, setSpan] = useState(HOUR / 12);
  const collections = useGet<Collection[]>("collections", EVERY);
  const running = useGet<RunningQuery[]>("queries", EVERY).data?.filter((q) => q.stats.elapsed_time_ms >= 500) ?? [];
  const periods = [5, 15, 60].map((minutes) => [String(minutes * 60_000), `${minutes} minutes`] as const);
  return (
    <Page
      title="Overview"
      about="What this server is doing now."
      actions={<Picker label="Last" value={String(span)} options={periods} onPick={(ms) => setSpan(Number(ms))} />}
    >
      <Await on={collections}>
        {(all) => {
          const sum = (of: (c: Collection) => number) => all.reduce((total, c) => total + of(c), 0);
          const failing = sum((c) => c.sources.filter((s) => s.status.state === "ERROR").length);
          const largest = all.toSorted((a, b) => b.stats.doc_count - a.stats.doc_count).slice(0, 5);
          return (
            <>
              {all.length === 0 ? (
                <NoCollections />
              ) : (
                <Figures
                  of={[
                    ["Collections", count(all.length)],
                    ["Documents", count(sum((c) => c.stats.doc_count))],
                    ["Size", bytes(sum((c) => c.stats.total_size))],
                    ["Sources", count(sum((c) => c.sources.length)) + (failing ? `, ${failing} failing` : "")],
                  ]}
                />
              )}
              <Charts span={span} />
              {running.length > 0 && (
                <Card title="Long queries that are running">
                  <Table
                    of={running}
                    id={(q) => q.query_id}
                    columns={[
                      ["Statement", (q) => <code>{q.sql}</code>, "clip"],
                      ["User", (q) => q.executed_by],
                      ["Running for", (q) => millis(q.stats.elapsed_time_ms), "number"],
                      ["", (q) => <ActionButton label="Cancel" action={() => change("DELETE", path`queries/${q.query_id}`)} />, "actions"],
                    ]}
                  />
                </Card>
              )}
              {all.length > 0 && (
                <Card title="Largest collections" actions={<a href={href("collections")}>See all</a>}>
                  <CollectionTable of={largest} />
                </Card>
              )}
            </>
          );
        }}
      </Await>
    </Page>
  );
}
