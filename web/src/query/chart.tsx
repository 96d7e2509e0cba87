import { ChartColumn } from "lucide-preact";
import { useMemo, useState } from "preact/hooks";
import { count } from "../lib/format";
import { kindOf, member, numberOf, type Row, textOf, timeOf, type Value } from "../lib/values";
import { Picker } from "../ui/form";
import { Button, colour, Empty, Legend, Note } from "../ui/kit";
import { Lines } from "../ui/lines";

const MOST_BARS = 200;
const MOST_SERIES = 8;

type Scale = "time" | "number" | "category";

function scaleOf(rows: Row[], column: string): Scale {
  const values = rows
    .slice(0, 200)
    .map((row) => member(row, column))
    .filter((v) => v !== null && v !== undefined);
  if (values.length === 0) return "category";
  if (values.every((v) => kindOf(v) === "number")) return "number";
  return values.every((v) => timeOf(v) !== null) ? "time" : "category";
}

/** Turns rows into a line for each measure, or for each value of the column `split`. Nothing is summed. */
function linesOf(rows: Row[], position: (row: Row) => number | null, measures: string[], split?: string) {
  const x = [...new Set(rows.map(position))].filter((at) => at !== null).sort((a, b) => a - b);
  const places = new Map(x.map((at, i) => [at, i]));
  const lines = new Map<string, (number | null)[]>();
  let [repeats, crowded] = [false, false];
  for (const row of rows) {
    const place = places.get(position(row) ?? Number.NaN);
    if (place === undefined) continue;
    for (const measure of measures) {
      const label = split === undefined ? measure : textOf(member(row, split)) + (measures.length > 1 ? ` ${measure}` : "");
      if (!lines.has(label) && lines.size < MOST_SERIES)
        lines.set(
          label,
          x.map(() => null),
        );
      const values = lines.get(label);
      crowded ||= !values;
      repeats ||= typeof values?.[place] === "number";
      if (values) values[place] = numberOf(member(row, measure));
    }
  }
  const series = [...lines].map(([label, values]) => ({ label, values }));
  return { x, repeats, crowded, series: split === undefined ? series : series.sort((a, b) => a.label.localeCompare(b.label)) };
}

/** Picks axes that suit the columns, and lets the user pick others. */
export function Chart({ rows, columns }: { rows: Row[]; columns: string[] }) {
  const scales = useMemo(() => new Map(columns.map((name) => [name, scaleOf(rows, name)])), [rows, columns]);
  const having = (scale: Scale) => columns.filter((name) => scales.get(name) === scale);
  const [choice, setChoice] = useState<{ x?: string; kind?: string; split?: string; measures?: string[] }>({});
  const x = choice.x ?? having("time")[0] ?? having("category")[0] ?? columns[0] ?? "";
  const scale = scales.get(x);
  const numbers = having("number").filter((name) => name !== x || columns.length === 1);
  const measures = (choice.measures ?? numbers.slice(0, 1)).filter((name) => numbers.includes(name));
  const kind = scale === "category" ? "bars" : (choice.kind ?? (rows.length > 1 ? "lines" : "bars"));
  const splitters = having("category").filter((name) => !name.startsWith("_"));
  const split = choice.split ?? (splitters.length === 1 ? splitters[0] : "");
  const pairs = (names: string[]) => names.map((name) => [name, name] as const);
  const toggle = (name: string) => setChoice({ ...choice, measures: numbers.filter((n) => measures.includes(n) !== (n === name)) });

  if (having("number").length === 0) {
    return (
      <Empty icon={ChartColumn} title="A chart needs a column of numbers">
        Try one like <code>SELECT status, COUNT(*) FROM … GROUP BY status</code>.
      </Empty>
    );
  }
  return (
    <div class="chart">
      <div class="toolbar">
        <Picker label="Along" value={x} options={pairs(columns)} onPick={(name) => setChoice({ x: name })} />
        {scale !== "category" && (
          <Picker
            label="As"
            value={kind}
            options={[
              ["lines", "Lines"],
              ["bars", "Bars"],
            ]}
            onPick={(next) => setChoice({ ...choice, kind: next })}
          />
        )}
        {kind === "lines" && splitters.length > 0 && (
          <Picker
            label="A line for each"
            value={split ?? ""}
            options={[["", "(none)"], ...pairs(splitters)]}
            onPick={(name) => setChoice({ ...choice, split: name })}
          />
        )}
        <span class="muted">Show</span>
        {numbers.slice(0, 30).map((name) => (
          <Button key={name} label={name} pressed={measures.includes(name)} onClick={() => toggle(name)} />
        ))}
      </div>
      {kind === "bars" ? (
        <Bars rows={rows} x={x} measures={measures} />
      ) : (
        <LineChart rows={rows} x={x} time={scale === "time"} measures={measures} split={split || undefined} />
      )}
    </div>
  );
}

function LineChart({ rows, x, time, measures, split }: { rows: Row[]; x: string; time: boolean; measures: string[]; split?: string }) {
  const chosen = JSON.stringify(measures);
  const lines = useMemo(
    () => linesOf(rows, (row) => (time ? timeOf : numberOf)(member(row, x)), JSON.parse(chosen), split),
    [rows, x, time, chosen, split],
  );
  return (
    <>
      {lines.repeats && <Note>Some rows have the same {x}, and only the last of them is drawn. GROUP BY it to combine them.</Note>}
      {lines.crowded && <Note>Only the first {MOST_SERIES} lines are drawn.</Note>}
      <Lines
        label={`${measures.join(", ")} by ${x}`}
        x={lines.x}
        xLabel={time ? `${x} (UTC)` : x}
        time={time ? "utc" : undefined}
        series={lines.series}
      />
    </>
  );
}

const barLabel = (v: Value) => {
  const n = numberOf(v);
  return n !== null && Math.abs(n) >= 1 && Math.abs(n) < 1e15
    ? n.toLocaleString("en", { minimumFractionDigits: Number.isInteger(n) ? 0 : 2, maximumFractionDigits: 2 })
    : textOf(v);
};

function Bars({ rows, x, measures }: { rows: Row[]; x: string; measures: string[] }) {
  const first = rows.slice(0, MOST_BARS);
  const all = first.flatMap((row) => measures.map((name) => numberOf(member(row, name)) ?? 0));
  const [low, high] = [Math.min(0, ...all), Math.max(0, ...all)];
  const share = (n: number) => `${(85 * n) / (high - low || 1)}%`;
  return (
    <figure class="bars" aria-label={`${measures.join(", ")} by ${x}`}>
      {measures.length > 1 && <Legend parts={measures.map((label, i) => ({ label, colour: colour(i), shown: "" }))} />}
      <dl>
        {first.map((row) => (
          <>
            <dt title={textOf(member(row, x))}>{textOf(member(row, x))}</dt>
            <dd>
              {measures.map((name, i) => {
                const n = numberOf(member(row, name)) ?? 0;
                return (
                  <div key={name}>
                    <i style={{ marginLeft: share(Math.min(n, 0) - low), width: share(Math.abs(n)), background: colour(i) }} />
                    {barLabel(member(row, name))}
                  </div>
                );
              })}
            </dd>
          </>
        ))}
      </dl>
      {rows.length > first.length && (
        <Note>
          The first {MOST_BARS} of {count(rows.length)} rows are drawn.
        </Note>
      )}
    </figure>
  );
}
