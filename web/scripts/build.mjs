// Builds the console into the folder given, with the licence of every package that ends up in it.
import { cpSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const outdir = process.argv[2];
rmSync(outdir, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: { app: "src/main.tsx" },
  outdir,
  bundle: true,
  splitting: true,
  minify: true,
  format: "esm",
  target: ["chrome123", "firefox135", "safari18.4"],
  legalComments: "none",
  chunkNames: "[name]",
  lineLimit: 500,
  metafile: true,
});
cpSync("static", outdir, { recursive: true });

const inputs = Object.values(metafile.outputs).flatMap((output) => Object.keys(output.inputs));
const packages = new Set(inputs.map((path) => path.match(/^.*node_modules\/(@[^/]+\/)?[^/]+/)?.[0]).filter(Boolean));
const notices = [...packages].sort().map((dir) => {
  const { name, version } = JSON.parse(readFileSync(`${dir}/package.json`, "utf8"));
  const file = readdirSync(dir).find((entry) => /^licen[cs]e/i.test(entry));
  return `${"=".repeat(80)}\n${name} ${version}\n\n${readFileSync(`${dir}/${file}`, "utf8").trim()}\n`;
});
writeFileSync(`${outdir}/licenses.txt`, ["Basalt's console includes these packages.\n", ...notices].join("\n"));
