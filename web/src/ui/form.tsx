import { Trash2, X } from "lucide-preact";
import type { ComponentChildren } from "preact";
import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { change } from "../lib/api";
import { useAction, useGet } from "../lib/load";
import { DEFAULT_WORKSPACE } from "../lib/sql";
import { store } from "../lib/store";
import { Button, type ButtonProps, Failure, type Parent } from "./kit";

/** The open dialog. It belongs to no page, so it outlives the row or empty state whose button opened it. */
const open = store<ComponentChildren>(null);
export const showDialog = open.set;
export const closeDialog = () => open.set(null);
export const Dialogs = () => <>{open.use()}</>;

export function Dialog({ title, wide, children }: Parent & { title: string; wide?: boolean }) {
  const ref = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const dialog = ref.current;
    const opener = document.activeElement as HTMLElement | null;
    dialog?.showModal();
    dialog?.querySelector<HTMLElement>("input, select, textarea")?.focus();
    return () => void setTimeout(() => opener?.focus());
  }, []);
  return (
    <dialog ref={ref} class={wide ? "wide" : ""} aria-label={title} onCancel={closeDialog} onClose={closeDialog}>
      <header>
        <h2 class="grow">{title}</h2>
        <Button label="Close" icon={X} look="icon" onClick={closeDialog} />
      </header>
      {children}
    </dialog>
  );
}

/** Reads a form's controls by name. */
export interface Answers {
  text(name: string): string;
  all(name: string): string[];
}

export function answersOf(form: HTMLFormElement): Answers {
  const data = new FormData(form);
  return { text: (name) => String(data.get(name) ?? ""), all: (name) => data.getAll(name).map(String) };
}

interface FormProps extends Parent {
  title: string;
  submit: string;
  danger?: boolean;
  wide?: boolean;
  /** The dialog closes when this succeeds, unless it has shown another. */
  onSubmit: (answers: Answers) => Promise<unknown>;
}

export function FormDialog({ title, submit, danger, wide, onSubmit, children }: FormProps) {
  const { run, busy, error } = useAction();
  const send = (event: Event) => {
    event.preventDefault();
    const [answers, shown] = [answersOf(event.target as HTMLFormElement), open.get()];
    run(() => onSubmit(answers).then(() => open.get() === shown && closeDialog()));
  };
  return (
    <Dialog title={title} wide={wide}>
      <form class="form" onSubmit={send}>
        {children}
        <Failure error={error} />
        <footer>
          <Button label="Cancel" onClick={closeDialog} />
          <Button label={submit} look={danger ? "danger" : "primary"} disabled={busy} />
        </footer>
      </form>
    </Dialog>
  );
}

/** A button that opens its children. */
export const Opens = ({ children, ...button }: Parent & ButtonProps) => <Button {...button} onClick={() => showDialog(children)} />;

/** A button that makes one call, and shows a failure in a dialog. */
export function ActionButton({ action, ...button }: ButtonProps & { action: () => Promise<unknown> }) {
  const { run, busy } = useAction();
  const fail = (error: Error) =>
    showDialog(
      <Dialog title={`${button.label} failed`}>
        <Failure error={error} />
      </Dialog>,
    );
  return <Button look="quiet" {...button} disabled={busy} onClick={() => run(() => action().catch(fail))} />;
}

export const DeleteButton = (props: Parent & { what: string; at: string; onDone?: () => void }) => (
  <Opens label={`Delete ${props.what}`} icon={Trash2} look="icon">
    <FormDialog title={`Delete ${props.what}?`} submit="Delete" danger onSubmit={() => change("DELETE", props.at).then(props.onDone)}>
      <p>{props.children} This cannot be undone.</p>
    </FormDialog>
  </Opens>
);

export interface InputProps {
  name: string;
  label: string;
  hint?: string;
  value?: string;
  placeholder?: string;
  required?: boolean;
  type?: "password" | "number" | "date" | "lines";
  /** Makes it a menu. A pair is a value and its label. */
  options?: readonly (string | readonly [string, string])[];
  onChange?: (value: string) => void;
}

/** A labelled control. It keeps what is typed, and `value` only says where to start. */
export function Input({ label, hint, value, type, options, onChange, ...rest }: InputProps) {
  const id = useId();
  const [typed, setTyped] = useState<string>();
  const pairs = options?.map((option) => (typeof option === "string" ? [option, option] : option));
  const shared = {
    ...rest,
    id,
    value: typed ?? value ?? pairs?.[0]?.[0] ?? "",
    "aria-describedby": hint && `${id}-hint`,
    onInput(event: Event) {
      const text = (event.target as HTMLInputElement).value;
      setTyped(text);
      onChange?.(text);
    },
  };
  return (
    <div class="field">
      <label for={id} data-optional={!rest.required && !options ? "" : undefined}>
        {label}
      </label>
      {pairs ? (
        <select {...shared}>
          {pairs.map(([key, text]) => (
            <option key={key} value={key}>
              {text}
            </option>
          ))}
        </select>
      ) : type === "lines" ? (
        <textarea {...shared} rows={3} spellcheck={false} />
      ) : (
        <input {...shared} type={(type ?? "text") as "text"} autocomplete="off" spellcheck={false} />
      )}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

/** A small menu for a toolbar. */
export const Picker = (props: {
  label: string;
  value: string;
  options: (readonly [string, string])[];
  onPick: (value: string) => void;
}) => (
  <label class="picker">
    <span>{props.label}</span>
    <select aria-label={props.label} value={props.value} onChange={(event) => props.onPick(event.currentTarget.value)}>
      {props.options.map(([key, text]) => (
        <option key={key} value={key}>
          {text}
        </option>
      ))}
    </select>
  </label>
);

export const Checks = ({ label, name, of, checked = [] }: { label: string; name: string; of: string[]; checked?: string[] }) => (
  <fieldset class="checks">
    <legend>{label}</legend>
    {[...new Set([...of, ...checked])].map((item) => (
      <label key={item}>
        <input type="checkbox" name={name} value={item} defaultChecked={checked.includes(item)} /> {item}
      </label>
    ))}
    {of.length === 0 && <span class="muted">There are none yet.</span>}
  </fieldset>
);

export const NAME_HINT = "Letters, digits, - and _";

/** The controls "workspace" and "name" of something new. */
export function NewName({
  name,
  workspace = DEFAULT_WORKSPACE,
  onWorkspace,
}: {
  name?: string;
  workspace?: string;
  onWorkspace?: (name: string) => void;
}) {
  const { data, error } = useGet<{ name: string }[]>("ws");
  const options = error ? undefined : (data?.map((w) => w.name) ?? [workspace]);
  return (
    <div class="pair">
      <Input name="name" label="Name" value={name} hint={NAME_HINT} required />
      <Input name="workspace" label="Workspace" value={workspace} options={options} onChange={onWorkspace} required />
    </div>
  );
}
