import { store } from "./store";

const read = () => {
  try {
    return location.hash.split("/").slice(1).map(decodeURIComponent);
  } catch {
    return ["unknown"];
  }
};

/** The parts of the address after #/. */
export const route = store(read());
addEventListener("hashchange", () => route.set(read()));

export const href = (...parts: string[]) => `#/${parts.map(encodeURIComponent).join("/")}`;
export const go = (...parts: string[]) => location.assign(href(...parts));
