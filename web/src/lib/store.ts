import { useEffect, useReducer } from "preact/hooks";

/** A value that components share, which may be kept in the browser's storage. */
export function store<T>(initial: T, keep?: { in: Storage; as: string }) {
  const name = `basalt.${keep?.as}`;
  const saved = keep?.in.getItem(name);
  let value: T = saved ? JSON.parse(saved) : initial;
  const listeners = new Set<() => void>();
  return {
    get: () => value,
    set(next: T) {
      value = next;
      try {
        keep?.in.setItem(name, JSON.stringify(next));
      } catch {
        // The storage is full, so the value lasts only as long as the page.
      }
      for (const listener of listeners) listener();
    },
    /** A hook that returns the value, and renders again when it changes. */
    use() {
      const [, render] = useReducer((n: number, _: unknown) => n + 1, 0);
      const seen = value;
      useEffect(() => {
        const listener = () => render(null);
        listeners.add(listener);
        if (seen !== value) listener();
        return () => void listeners.delete(listener);
      }, []);
      return value;
    },
  };
}
