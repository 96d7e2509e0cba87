import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";
import { count } from "../lib/format";
import { childrenOf, kindOf, textOf, type Value } from "../lib/values";
import { Button } from "./kit";

/** A branch whose children are made only once it is open. */
export function Branch({ label, open = false, children }: { label: ComponentChildren; open?: boolean; children: () => ComponentChildren }) {
  const [shown, setShown] = useState(open);
  return (
    <details open={shown} onToggle={(event) => setShown(event.currentTarget.open)}>
      <summary>{label}</summary>
      {shown && <div class="branch">{children()}</div>}
    </details>
  );
}

/** The first of many items, and a button for more. */
export function Some<T>({ of, children }: { of: T[]; children: (item: T) => ComponentChildren }) {
  const [most, setMost] = useState(100);
  return (
    <>
      {of.slice(0, most).map(children)}
      {of.length > most && <Button label={`Show more of ${count(of.length)}`} look="quiet" onClick={() => setMost(most * 3)} />}
    </>
  );
}

export function ValueTree({ value, name, depth = 0 }: { value: Value; name?: string; depth?: number }) {
  const [children, kind] = [childrenOf(value), kindOf(value)];
  const key = name !== undefined && <span class="key">{name}: </span>;
  if (!children?.length) {
    return (
      <div class="leaf">
        {key}
        <span class={`value ${kind}`}>{kind === "string" && depth > 0 ? JSON.stringify(value) : textOf(value)}</span>
      </div>
    );
  }
  const size = kind === "array" ? `[${count(children.length)}]` : `{${count(children.length)}}`;
  return (
    <Branch
      label={
        <>
          {key}
          <span class="muted">{size}</span>
        </>
      }
      open={depth === 0 || (depth < 3 && children.length <= 8)}
    >
      {() => (
        <Some of={children}>{([childName, child]) => <ValueTree key={childName} name={childName} value={child} depth={depth + 1} />}</Some>
      )}
    </Branch>
  );
}
