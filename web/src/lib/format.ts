const whole = new Intl.NumberFormat("en");
const rough = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const relative = new Intl.RelativeTimeFormat("en", { numeric: "auto" });

export const count = (n: number) => whole.format(n);
export const compact = (n: number) => short.format(n);
export const plural = (n: number, noun: string) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
export const millis = (ms: number) => (ms < 1000 ? `${rough.format(ms)} ms` : `${rough.format(ms / 1000)} s`);

/** Only all is 100%, and only nothing 0%. */
export function percent(share: number) {
  if (share > 0 && share < 0.01) return "<1%";
  return share > 0.99 && share < 1 ? ">99%" : `${Math.round(share * 100)}%`;
}

export function bytes(n: number) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, n)) / 10));
  return `${rough.format(n / 1024 ** power)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

export function ago(time: string | number) {
  const seconds = (new Date(time).getTime() - Date.now()) / 1000;
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ] as const;
  const unit = units.find(([, length]) => Math.abs(seconds) >= length);
  return unit ? relative.format(Math.round(seconds / unit[1]), unit[0]) : seconds > 5 ? "in under a minute" : "just now";
}
