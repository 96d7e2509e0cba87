import { useEffect, useRef, useState } from "preact/hooks";
import type { Editor, EditorOptions } from "../query/codemirror";
import { Failure } from "./kit";

export type { Editor };

/** An editor of SQL. It owns its text, so `value` only says where to start. Its library loads when the first one is shown. */
export function SqlEditor(props: EditorOptions & { onReady?: (editor: Editor) => void }) {
  const box = useRef<HTMLDivElement>(null);
  const latest = useRef(props);
  latest.current = props;
  const [editor, setEditor] = useState<Editor>();
  const [error, setError] = useState<Error>();
  useEffect(() => {
    const made = import("../query/codemirror").then(({ createEditor }) => box.current && createEditor(box.current, () => latest.current));
    made.then(
      (ready) => {
        if (!ready) return;
        setEditor(ready);
        latest.current.onReady?.(ready);
      },
      () => setError(new Error("The editor could not be loaded. Reload the page.")),
    );
    return () => void made.then((ready) => ready?.destroy());
  }, []);
  const { at, message } = props.problem ?? {};
  useEffect(() => editor?.mark(at, message), [editor, at, message]);
  return error ? <Failure error={error} /> : <div class="editor" ref={box} />;
}
