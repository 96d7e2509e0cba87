import { count, percent } from "../lib/format";
import { useLoad } from "../lib/load";
import { describe, type Field, MOST_FIELDS } from "../lib/schema";
import { fullName, type Named } from "../lib/sql";
import { Await, colour, Legend, Note, Stack } from "../ui/kit";
import { Branch, Some } from "../ui/tree";

const colours: Record<string, number> = { string: 0, float: 1, int: 2, object: 3, bool: 4, array: 5, null: 7 };

function FieldRow({ field, depth }: { field: Field; depth: number }) {
  const present = [...field.types.values()].reduce((sum, n) => sum + n, 0);
  const total = field.element ? present : field.total;
  const parts = [...field.types]
    .sort((a, b) => b[1] - a[1])
    .map(([label, size]) => ({
      label,
      size,
      colour: colour(colours[label] ?? 6),
      shown: size < total ? percent(size / total) : "",
    }));
  const label = (
    <span class="field-row">
      <code class="grow" title={field.path}>
        {field.element ? <span class="muted">each element</span> : field.key}
      </code>
      <Legend parts={parts} />
      <Stack parts={parts} total={total} />
      <span class="muted">{count(present)}</span>
    </span>
  );
  return field.children.size === 0 ? (
    <div class="leaf">{label}</div>
  ) : (
    <Branch label={label} open={depth < 3 && field.children.size <= 20}>
      {() => <FieldRows of={field} depth={depth + 1} />}
    </Branch>
  );
}

const FieldRows = ({ of, depth }: { of: Field; depth: number }) => (
  <Some of={[...of.children.values()]}>{(field) => <FieldRow key={field.key} field={field} depth={depth} />}</Some>
);

export function Schema({ of }: { of: Named }) {
  return (
    <Await on={useLoad(fullName(of), (signal) => describe(of, signal), { every: 15_000 })}>
      {({ root, partial }) => (
        <section class="schema" aria-label="Schema">
          {partial && <Note>Only the first {count(MOST_FIELDS)} fields are shown. DESCRIBE lists them all.</Note>}
          <div class="leaf head">
            <span class="field-row">
              <span class="grow">Field</span>
              <span class="legend">Types</span>
              <span class="stack">Mix, and how often it is there</span>
              <span>Values</span>
            </span>
          </div>
          <FieldRows of={root} depth={0} />
        </section>
      )}
    </Await>
  );
}
