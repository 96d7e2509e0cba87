import { useEffect, useRef } from "preact/hooks";
import uPlot from "uplot";
import "uplot/dist/uPlot.min.css";
import { compact } from "../lib/format";
import { colour } from "./kit";

export interface Series {
  label: string;
  values: (number | null)[];
}

interface Props {
  label: string;
  /** In ascending order; milliseconds if `time` is set. */
  x: number[];
  xLabel: string;
  time?: "local" | "utc";
  series: Series[];
  format?: (n: number) => string;
}

/** A line chart that fills its box. New data redraws it in place. */
export function Lines({ label, x, xLabel, time, series, format }: Props) {
  const box = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot>(null);
  const labels = JSON.stringify(series.map((s) => s.label));
  useEffect(() => {
    const parent = box.current as HTMLDivElement;
    const axis = { stroke: "#838c9b", font: "11px system-ui, sans-serif", ticks: { show: false }, grid: { stroke: "#838c9b26", width: 1 } };
    const names: string[] = JSON.parse(labels);
    const chart = new uPlot(
      {
        width: parent.clientWidth,
        height: 100,
        ms: 1,
        padding: [12, 24, 0, 0],
        tzDate: time === "utc" ? (ms) => uPlot.tzDate(new Date(ms), "Etc/UTC") : undefined,
        cursor: { y: false },
        scales: {
          x: { time: !!time },
          y: { range: (_, min, max) => uPlot.rangeNum(Math.min(0, min ?? 0), Math.max(0, max ?? 0) || (min ? 0 : 1), 0.1, true) },
        },
        axes: [
          {
            ...axis,
            space: 90,
            size: time === "local" ? 24 : 40,
            ...(time === "local" && {
              values: [
                [60_000, "{HH}:{mm}"],
                [1, "{HH}:{mm}:{ss}"],
              ],
            }),
          },
          { ...axis, size: 62, values: (_, ticks) => ticks.map(format ?? compact) },
        ],
        series: [
          { label: xLabel, value: time && "{YYYY}-{MM}-{DD} {HH}:{mm}:{ss}" },
          ...names.map(
            (name, i): uPlot.Series => ({
              label: name,
              stroke: colour(i),
              fill: i === 0 && names.length < 3 ? `${colour(i)}1c` : undefined,
              width: 1.75,
              spanGaps: true,
              points: { size: 4, fill: colour(i), show: (u, n) => (u.data[n] as (number | null)[]).filter((v) => v !== null).length < 40 },
              value: (u, v, n, index) => {
                const shown = index === null ? (u.data[n] as (number | null)[] | undefined)?.findLast((last) => last !== null) : v;
                return typeof shown === "number" ? (format?.(shown) ?? shown.toLocaleString("en")) : "–";
              },
            }),
          ),
        ],
      },
      [[], ...names.map(() => [])],
      parent,
    );
    plot.current = chart;
    const resize = new ResizeObserver(() =>
      chart.setSize({
        width: parent.clientWidth,
        height: Math.max(80, parent.clientHeight - (parent.querySelector(".u-legend")?.clientHeight ?? 0)),
      }),
    );
    resize.observe(parent);
    return () => {
      resize.disconnect();
      chart.destroy();
    };
  }, [labels, xLabel, time, format]);
  useEffect(() => plot.current?.setData([x, ...series.map((s) => s.values)]));
  return <div class="lines" ref={box} role="img" aria-label={label} />;
}
