// biome-ignore-all lint/a11y/useSemanticElements: a table cannot leave out the rows and columns that are off the screen.
// biome-ignore-all lint/a11y/useFocusableInteractive: the grid holds the focus, and aria-activedescendant names the cell.
// biome-ignore-all lint/a11y/useKeyWithClickEvents: the grid handles the keys for its cells.

import { elementScroll, observeElementOffset, observeElementRect, Virtualizer } from "@tanstack/virtual-core";
import { X } from "lucide-preact";
import type { RefObject } from "preact";
import { useEffect, useId, useLayoutEffect, useMemo, useReducer, useRef, useState } from "preact/hooks";
import { count } from "../lib/format";
import { columnsOf, kindOf, member, type Row, textOf } from "../lib/values";
import { Button, CopyButton, Note } from "./kit";
import { ValueTree } from "./tree";

const ROW_HEIGHT = 28;
const CHARACTER_WIDTH = 7.6;
/** Browsers cannot scroll through many more. */
const MOST_ROWS = 500_000;

function useAxis(
  scroller: RefObject<HTMLDivElement | null>,
  items: number,
  size: (i: number) => number,
  start: number,
  horizontal: boolean,
) {
  const [, render] = useReducer((n: number, _: unknown) => n + 1, 0);
  const options = {
    count: items,
    estimateSize: size,
    horizontal,
    overscan: horizontal ? 1 : 6,
    paddingStart: start,
    scrollPaddingStart: start,
    getScrollElement: () => scroller.current,
    scrollToFn: elementScroll,
    observeElementRect,
    observeElementOffset,
    onChange: render,
  };
  const [axis] = useState(() => new Virtualizer<HTMLDivElement, Element>(options));
  axis.setOptions(options);
  useLayoutEffect(() => axis._didMount(), [axis]);
  useLayoutEffect(() => axis._willUpdate());
  return axis;
}

const px = (n: number) => `${n}px`;

/** Rows of any number and width. A cell opens beside them, where nested values unfold. */
export function Grid({ rows, columns: given, label }: { rows: Row[]; columns?: string[]; label: string }) {
  const id = useId();
  const scroller = useRef<HTMLDivElement>(null);
  const columns = useMemo(
    () =>
      (given ?? columnsOf(rows)).map((name) => {
        const first = rows
          .slice(0, 50)
          .concat(rows.slice(-5))
          .map((row) => member(row, name));
        const longest = Math.max(name.length, ...first.map((v) => textOf(v).length + (typeof v === "object" ? 2 : 0)));
        const numeric = kindOf(first.find((v) => v !== null && v !== undefined)) === "number";
        return { name, numeric, width: Math.round(Math.min(380, Math.max(72, longest * CHARACTER_WIDTH + 26))) };
      }),
    [rows, given],
  );
  const height = Math.min(rows.length, MOST_ROWS);
  const gutter = Math.round(count(height).length * CHARACTER_WIDTH + 24);
  const down = useAxis(scroller, height, () => ROW_HEIGHT, ROW_HEIGHT + 2, false);
  const across = useAxis(scroller, columns.length, (i) => columns[i]?.width ?? 0, gutter, true);
  useLayoutEffect(() => across.measure(), [across, columns]);

  // Column -1 is the whole row.
  const [at, setAt] = useState({ row: 0, column: 0, open: false });
  // The opening of a cell narrows the grid, and may cover that cell.
  useEffect(() => void (at.open && at.column >= 0 && across.scrollToIndex(at.column)), [across, at.open, at.column]);
  const [row, name] = [rows[at.row], columns[at.column]?.name];
  const chosen = row && name !== undefined ? member(row, name) : row;

  const onKeyDown = (event: KeyboardEvent) => {
    const page = Math.floor((scroller.current?.clientHeight ?? 0) / ROW_HEIGHT) - 2;
    const far = event.ctrlKey || event.metaKey;
    const moves: Record<string, [number, number]> = {
      ArrowUp: [-1, 0],
      ArrowDown: [1, 0],
      ArrowLeft: [0, -1],
      ArrowRight: [0, 1],
      PageUp: [-page, 0],
      PageDown: [page, 0],
      Home: far ? [-height, 0] : [0, -at.column],
      End: far ? [height, 0] : [0, columns.length],
    };
    const move = moves[event.key];
    if (move) {
      const to = {
        row: Math.max(0, Math.min(height - 1, at.row + move[0])),
        column: Math.max(-1, Math.min(columns.length - 1, at.column + move[1])),
      };
      setAt({ ...at, ...to });
      down.scrollToIndex(to.row);
      if (to.column >= 0) across.scrollToIndex(to.column);
    } else if (far && event.key === "c") navigator.clipboard?.writeText(textOf(chosen));
    else if (event.key === "Enter" && !far) setAt({ ...at, open: !at.open });
    else if (event.key === "Escape" && at.open) setAt({ ...at, open: false });
    else return;
    event.preventDefault();
  };

  const visible = across.getVirtualItems().flatMap(({ index, start, size }) => {
    const column = columns[index];
    return column ? [{ ...column, index, style: { left: px(start), width: px(size) } }] : [];
  });
  const cell = (r: number, column: number) => ({
    id: `${id}-${r}-${column}`,
    "aria-colindex": column + 2,
    "aria-selected": r === at.row && column === at.column,
    onClick: () => setAt({ row: r, column, open: true }),
  });
  return (
    <>
      {rows.length > height && <Note>The first {count(height)} rows are shown. An export has them all.</Note>}
      <div class="grid-frame">
        <div
          class="grid"
          ref={scroller}
          role="grid"
          tabIndex={0}
          aria-label={label}
          aria-rowcount={height + 1}
          aria-colcount={columns.length + 1}
          aria-activedescendant={`${id}-${at.row}-${at.column}`}
          onKeyDown={onKeyDown}
        >
          <div style={{ height: px(down.getTotalSize()), width: px(across.getTotalSize()) }}>
            <div role="row" aria-rowindex={1} class="head">
              <div role="columnheader" class="gutter" aria-label="Row" style={{ width: px(gutter) }} />
              {visible.map((c) => (
                <div
                  key={c.index}
                  role="columnheader"
                  aria-colindex={c.index + 2}
                  class={c.numeric ? "number" : ""}
                  style={c.style}
                  title={c.name}
                >
                  {c.name}
                </div>
              ))}
            </div>
            {down.getVirtualItems().map(({ index, start }) => (
              <div key={index} role="row" aria-rowindex={index + 2} style={{ top: px(start) }}>
                <div role="rowheader" class="gutter" style={{ width: px(gutter) }} {...cell(index, -1)}>
                  {count(index + 1)}
                </div>
                {visible.map((c) => {
                  const value = member(rows[index] ?? {}, c.name);
                  return (
                    <div key={c.index} role="gridcell" class={`value ${kindOf(value)}`} style={c.style} {...cell(index, c.index)}>
                      {textOf(value).slice(0, 120)}
                    </div>
                  );
                })}
              </div>
            ))}
          </div>
        </div>
        {at.open && row && (
          <aside class="inspector" aria-label="Value">
            <header>
              <b class="grow">
                {name ?? "Document"} <span class="muted">row {count(at.row + 1)}</span>
              </b>
              <CopyButton text={typeof chosen === "string" ? chosen : (JSON.stringify(chosen, null, 2) ?? "")} />
              <Button label="Close the value" icon={X} look="icon" onClick={() => setAt({ ...at, open: false })} />
            </header>
            <div class="tree mono">
              <ValueTree key={`${at.row} ${at.column}`} value={chosen} />
            </div>
          </aside>
        )}
      </div>
    </>
  );
}
