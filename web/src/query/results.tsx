import { CircleCheck, Download, SearchX, SquareTerminal } from "lucide-preact";
import { useEffect, useState } from "preact/hooks";
import { download, toCSV, toJSONLines } from "../lib/export";
import { count, millis, plural } from "../lib/format";
import { Picker } from "../ui/form";
import { Grid } from "../ui/grid";
import { Button, Empty, Failure, Note, Tabs } from "../ui/kit";
import { Chart } from "./chart";
import { Profile } from "./profile";
import { elapsed, type Run } from "./run";

const VIEWS = ["Table", "Chart", "Profile"] as const;
const PACES = [
  ["0", "Off"],
  ["1000", "Every second"],
  ["5000", "Every 5 s"],
  ["30000", "Every 30 s"],
] as const;

export function Results({ run, shown }: { run: Run; shown: boolean }) {
  const [picked, setView] = useState<(typeof VIEWS)[number]>("Table");
  const [pace, setPace] = useState(0);
  const { outcome, running, start } = run;
  useEffect(() => {
    if (!pace || !shown || !outcome?.result?.repeatable) return;
    const timer = setInterval(() => document.hidden || start(outcome.request, true), pace);
    return () => clearInterval(timer);
  }, [pace, shown, outcome]);

  const frame = { class: "results", "aria-label": "Results", "aria-busy": running };
  if (!outcome?.result) {
    return (
      <section {...frame}>
        {running ? (
          <p class="loading">Running…</p>
        ) : outcome ? (
          <Failure error={outcome.error} />
        ) : (
          <Empty icon={SquareTerminal} title="Results appear here">
            Write SQL above, or press ▷ beside a collection to see its documents. Reach into nested values with dots, as in{" "}
            <code>customer.city</code>, and write <code>:name</code> for a parameter.
          </Empty>
        )}
      </section>
    );
  }
  const { request, result } = outcome;
  const { results: rows, columns, stats, repeatable } = result;
  const view = repeatable ? picked : "Table";
  const shape = JSON.stringify(columns);
  return (
    <section {...frame}>
      <div class="toolbar">
        <Tabs tabs={repeatable ? VIEWS : ["Table"]} current={view} onPick={setView} />
        <span class="grow summary" role="status" aria-live={pace ? "off" : "polite"}>
          <b>{plural(rows.length, "row")}</b> in <b>{millis(elapsed(stats))}</b>
          {stats.rows_scanned > 0 && rows.length !== request.limit && ` · ${count(stats.rows_scanned)} examined`}
          {rows.length === request.limit && (
            <span class="status warn" title="There may be more: raise the limit, or write LIMIT">
              limit reached
            </span>
          )}
        </span>
        {repeatable && <Picker label="Live" value={String(pace)} options={[...PACES]} onPick={(ms) => setPace(Number(ms))} />}
        <Button
          label="CSV"
          title="Download for a spreadsheet"
          icon={Download}
          look="quiet"
          onClick={() => download("results.csv", toCSV(columns, rows))}
        />
        <Button
          label="JSON"
          title="Download exact values, a document a line"
          icon={Download}
          look="quiet"
          onClick={() => download("results.ndjson", toJSONLines(rows))}
        />
      </div>
      {result.warnings?.map((warning) => (
        <Note key={warning}>{warning}</Note>
      ))}
      {view === "Profile" ? (
        <Profile request={request} stats={stats} />
      ) : rows.length === 0 ? (
        columns.length || repeatable ? (
          <Empty icon={SearchX} title="No rows">
            Nothing matched.
          </Empty>
        ) : (
          <Empty icon={CircleCheck} title="Done">
            The statement succeeded.
          </Empty>
        )
      ) : view === "Chart" ? (
        <Chart key={shape} rows={rows} columns={columns} />
      ) : (
        <Grid key={request.span.text} rows={rows} columns={columns} label="Rows" />
      )}
    </section>
  );
}
