// The small parts that every page is made of.

import { Check, CircleAlert, Copy, Info, type LucideIcon } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { ApiError } from "../lib/api";
import { ago } from "../lib/format";
import type { Loaded } from "../lib/load";

export interface Parent {
  children?: ComponentChildren;
}

export interface ButtonProps {
  label: string;
  icon?: LucideIcon;
  /** "icon" shows the label only as a tooltip. */
  look?: "primary" | "danger" | "quiet" | "icon";
  title?: string;
  disabled?: boolean;
  pressed?: boolean;
  /** Without it, the button submits its form. */
  onClick?: () => unknown;
}

export function Button({ label, icon: Icon, look, title, disabled, pressed, onClick }: ButtonProps) {
  const bare = look === "icon";
  return (
    <button
      type={onClick ? "button" : "submit"}
      class={`button ${look ?? ""}`}
      title={title ?? (bare ? label : undefined)}
      aria-label={bare ? label : undefined}
      aria-pressed={pressed}
      disabled={disabled}
      onClick={onClick}
    >
      {Icon && <Icon />}
      {!bare && label}
    </button>
  );
}

export function CopyButton({ text, label = "Copy" }: { text: string; label?: string }) {
  const [outcome, setOutcome] = useState("");
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(text);
      setOutcome("Copied");
    } catch {
      setOutcome("Select the text to copy it");
    }
    setTimeout(setOutcome, 2000, "");
  };
  return <Button label={outcome || label} icon={outcome === "Copied" ? Check : Copy} look="quiet" onClick={copy} />;
}

export const Snippet = ({ text, label }: { text: string; label?: string }) => (
  <div class="snippet">
    <pre>{text}</pre>
    <CopyButton text={text} label={label} />
  </div>
);

export function useTitle(title: string) {
  useEffect(() => {
    document.title = `${title} · Basalt`;
  }, [title]);
}

export function Page(props: Parent & { title: string; about?: ComponentChildren; actions?: ComponentChildren; up?: [string, string] }) {
  useTitle(props.title);
  return (
    <div class="page">
      <header>
        <div class="grow">
          {props.up && (
            <a class="up" href={props.up[1]}>
              ← {props.up[0]}
            </a>
          )}
          <h1>{props.title}</h1>
          <p class="muted">{props.about}</p>
        </div>
        {props.actions}
      </header>
      {props.children}
    </div>
  );
}

export const Card = ({ title, actions, children }: Parent & { title: string; actions?: ComponentChildren }) => (
  <section class="card" aria-label={title}>
    <header>
      <h2 class="grow">{title}</h2>
      {actions}
    </header>
    {children}
  </section>
);

export const Empty = ({
  icon: Icon,
  title,
  action,
  children,
}: Parent & { icon: LucideIcon; title: string; action?: ComponentChildren }) => (
  <div class="empty">
    <Icon />
    <h3>{title}</h3>
    <p>{children}</p>
    {action && <div class="row">{action}</div>}
  </div>
);

export const Note = ({ children }: Parent) => (
  <div class="note">
    <Info />
    <div>{children}</div>
  </div>
);

export const Failure = ({ error }: { error?: Error }) =>
  error ? (
    <div class="note bad" role="alert">
      <CircleAlert />
      <div>{error.message.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1))}</div>
    </div>
  ) : null;

/** Shows something once it has loaded, and why if it has not. */
export const Await = <T,>({ on, children }: { on: Loaded<T>; children: (data: T) => ComponentChildren }) => (
  <>
    {on.error instanceof ApiError && on.error.status === 403 ? (
      <Note>This is hidden from your key: {on.error.message}.</Note>
    ) : (
      <Failure error={on.error} />
    )}
    {on.data === undefined ? !on.error && <p class="loading">Loading…</p> : children(on.data)}
  </>
);

const tones: [RegExp, string][] = [
  [/^(ready|active|watching|completed|created)$/, "good"],
  [/^(error|failed|offline)$/, "bad"],
  [/ing$|^suspended$|^expired$/, "warn"],
];

export function Status({ state }: { state: string }) {
  const text = state.toLowerCase().replaceAll("_", " ");
  return <span class={`status ${tones.find(([pattern]) => pattern.test(text))?.[1] ?? ""}`}>{text}</span>;
}

export const When = ({ time, otherwise = "never" }: { time?: string | number; otherwise?: string }) =>
  time ? <time title={new Date(time).toLocaleString()}>{ago(time)}</time> : <span class="muted">{otherwise}</span>;

export function Tabs<T extends string>({ tabs, current, onPick }: { tabs: readonly T[]; current: T; onPick: (tab: T) => void }) {
  const move = (event: KeyboardEvent) => {
    const tab = event.target as HTMLElement;
    const next = { ArrowLeft: tab.previousElementSibling, ArrowRight: tab.nextElementSibling }[event.key];
    if (next instanceof HTMLElement) {
      next.focus();
      next.click();
    }
  };
  return (
    <div class="tabs" role="tablist" onKeyDown={move}>
      {tabs.map((tab) => (
        <button
          key={tab}
          type="button"
          role="tab"
          aria-selected={tab === current}
          tabIndex={tab === current ? 0 : -1}
          onClick={() => onPick(tab)}
        >
          {tab}
        </button>
      ))}
    </div>
  );
}

/** A heading, how to show a row under it, and a class for its cells. */
export type Column<T> = [string, (row: T) => ComponentChildren, ("number" | "actions" | "clip")?];

export function Table<T>({ of, columns, id, empty }: { of: T[]; columns: Column<T>[]; id: (row: T) => string; empty?: ComponentChildren }) {
  if (of.length === 0) return <>{empty}</>;
  return (
    <div class="table">
      <table>
        <thead>
          <tr>
            {columns.map(([heading, , look]) => (
              <th key={heading} class={look} aria-label={heading || "Actions"}>
                {heading}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {of.map((row) => (
            <tr key={id(row)}>
              {columns.map(([heading, show, look]) => (
                <td key={heading} class={look}>
                  {show(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

export const Titled = ({ name, about, to }: { name: string; about?: string; to?: string }) => (
  <>
    {to ? (
      <a class="strong" href={to}>
        {name}
      </a>
    ) : (
      <span class="strong">{name}</span>
    )}
    {about && <div class="muted">{about}</div>}
  </>
);

/** Colours that read on both a light and a dark page. */
const palette = ["#14a898", "#f0883e", "#5b8def", "#c36be0", "#e5586e", "#d4ad1e", "#4fb8e0", "#8a94a6"];
export const colour = (i: number) => palette[i % palette.length] as string;

export interface Part {
  label: string;
  size: number;
  colour: string;
  shown: string;
}

/** Parts of a whole, side by side. */
export const Stack = ({ parts, total }: { parts: Part[]; total?: number }) => {
  const whole = total ?? parts.reduce((sum, part) => sum + part.size, 0);
  return (
    <span class="stack">
      {parts
        .filter((part) => part.size > 0)
        .map((part) => (
          <i
            key={part.label}
            title={`${part.label}: ${part.shown}`}
            style={{ width: `${(100 * part.size) / whole}%`, background: part.colour }}
          />
        ))}
    </span>
  );
};

export const Legend = ({ parts }: { parts: Omit<Part, "size">[] }) => (
  <span class="legend">
    {parts.map((part) => (
      <span key={part.label}>
        <i style={{ background: part.colour }} />
        {part.label} <b>{part.shown}</b>
      </span>
    ))}
  </span>
);

export const Figures = ({ of }: { of: [string, string][] }) => (
  <dl class="figures">
    {of.map(([name, figure]) => (
      <div key={name}>
        <dt>{name}</dt>
        <dd>{figure}</dd>
      </div>
    ))}
  </dl>
);
