import { query } from "../lib/api";
import { bytes, count, millis, percent, plural } from "../lib/format";
import { useLoad } from "../lib/load";
import type { QueryStats } from "../lib/types";
import { Await, colour, Figures, Legend, Stack } from "../ui/kit";
import type { Request } from "./run";

interface Operator {
  line: number;
  depth: number;
  name: string;
  about: string;
  rows: number;
  millis: number;
  details: string[];
}

/** Reads EXPLAIN ANALYZE, in which an operator's line ends with its measures and other lines describe the one above. */
function operatorsOf(lines: string[]): Operator[] {
  const operators: Operator[] = [];
  lines.forEach((text, line) => {
    const [, indent, name = "", about = "", rows, time] =
      /^( *)([\w ]{0,12}join|\S+)(.*) {2}\(rows=(\d+) time=([\d.]+)ms\)$/s.exec(text) ?? [];
    if (indent === undefined) operators.at(-1)?.details.push(text.trim());
    else operators.push({ line, depth: indent.length / 2, name, about, rows: Number(rows), millis: Number(time), details: [] });
  });
  return operators;
}

function stagesOf(s: QueryStats) {
  // The cores' time is shared out over the time on the clock.
  const scale = s.execute_time_micros / (s.cpu_time_micros || 1);
  const stages: [string, number][] = [
    ["Finding rows", s.filter_time_micros * scale],
    ["Reading fields", s.fetch_time_micros * scale],
    ["Computing", s.cpu_time_micros ? Math.max(0, s.aggregate_time_micros) * scale : s.execute_time_micros],
    ["Planning", s.plan_time_micros],
    ["Waiting", s.throttled_time_micros],
  ];
  return stages
    .map(([label, size], i) => ({ label, size, colour: colour(i), shown: millis(size / 1000) }))
    .filter((stage) => stage.size >= 1);
}

export function Profile({ request, stats }: { request: Request; stats: QueryStats }) {
  const plan = useLoad(
    JSON.stringify(request),
    async (signal) => {
      const reply = await query(`EXPLAIN ANALYZE ${request.span.text}`, { ...request, signal });
      return operatorsOf(reply.results.map((row) => String(row.EXPLAIN)));
    },
    { once: true },
  );
  const stages = stagesOf(stats);
  return (
    <div class="profile">
      <h3>Where the time went</h3>
      <Stack parts={stages} />
      <Legend parts={stages} />
      <Figures
        of={[
          ["Rows examined", count(stats.rows_scanned)],
          ["Segments skipped", `${count(stats.segments_skipped)} of ${count(stats.segments)}`],
          ["Processor time", millis(stats.cpu_time_micros / 1000)],
          ["Spilled to disk", bytes(stats.spilled_bytes)],
        ]}
      />
      <h3>
        Each step <span class="muted">from a second, measured run. Rows flow upwards.</span>
      </h3>
      <Await on={plan}>
        {(operators) => {
          const total = operators.reduce((sum, op) => sum + op.millis, 0) || 1;
          const slowest = Math.max(...operators.map((op) => op.millis));
          return (
            <ol class="operators">
              {operators.map((op) => (
                <li key={op.line}>
                  <div style={{ marginLeft: `${op.depth * 16}px` }}>
                    <b>{op.name}</b> <code>{op.about}</code>
                    {op.details.map((detail) => (
                      <small key={detail}>{detail}</small>
                    ))}
                  </div>
                  <span class="muted">{plural(op.rows, "row")}</span>
                  <Stack
                    total={total}
                    parts={[
                      {
                        label: "Its own time",
                        size: op.millis,
                        colour: colour(op.millis === slowest ? 1 : 0),
                        shown: percent(op.millis / total),
                      },
                    ]}
                  />
                  <span>{millis(op.millis)}</span>
                </li>
              ))}
            </ol>
          );
        }}
      </Await>
    </div>
  );
}
