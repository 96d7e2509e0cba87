import { useEffect, useRef, useState } from "preact/hooks";
import { changes, get } from "./api";

export interface Loaded<T> {
  data?: T;
  error?: Error;
}

export const asError = (thrown: unknown) => (thrown instanceof Error ? thrown : new Error(String(thrown)));

interface Timing {
  /** Milliseconds between loads, while the page is visible. */
  every?: number;
  /** Milliseconds for which the key must stay the same, as when it is being typed. The last result shows meanwhile. */
  settle?: number;
  /** The load is costly, so a change made in the console does not repeat it. */
  once?: boolean;
}

/** Loads something whenever its key changes, and after any change made in the console. */
export function useLoad<T>(key: string, load: (signal: AbortSignal) => Promise<T>, { every, settle, once }: Timing = {}): Loaded<T> {
  const [state, setState] = useState<Loaded<T> & { key?: string }>({});
  const latest = useRef(load);
  latest.current = load;
  const version = changes.use();
  useEffect(() => {
    const stop = new AbortController();
    const attempt = async (first: boolean) => {
      if (first || !document.hidden) {
        const outcome = await latest.current(stop.signal).then(
          (data) => ({ data }),
          (error) => ({ error: asError(error) }),
        );
        if (stop.signal.aborted) return;
        // A failed refresh leaves what was there, with any dialog that is open over it.
        setState((old) => ({ key, data: old.key === key ? old.data : undefined, ...outcome }));
      }
      if (every) timer = setTimeout(attempt, every, false);
    };
    let timer = setTimeout(attempt, settle, true);
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [key, once || version, every, settle]);
  return state.key === key || settle ? state : {};
}

export const useGet = <T>(to: string, every?: number) => useLoad(to, (signal) => get<T>(to, signal), { every });

/** Runs what a user asked for, and tells whether it is under way or failed. */
export function useAction() {
  const [state, setState] = useState<{ busy?: boolean; error?: Error }>({});
  const run = async (action: () => unknown) => {
    setState({ busy: true });
    try {
      await action();
      setState({});
    } catch (error) {
      setState({ error: asError(error) });
    }
  };
  return { ...state, run };
}
