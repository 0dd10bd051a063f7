// Makes pages with the command, and opens them in real browsers.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { createRequire } from "node:module";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

// Unlike `import`, this looks in NODE_PATH.
const puppeteer = createRequire(import.meta.url)("puppeteer-core");

const ROOT = resolve(import.meta.dirname, "../..");
const COMMAND = process.env.LANECAST ?? join(ROOT, "target/debug/lanecast");
const folder = mkdtempSync(join(tmpdir(), "lanecast-pages-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

export const WIDE = { width: 1200, height: 900 };
export const NARROW = { width: 390, height: 800 };

const PAGEABLE = "traces/tests/pytorch/resnet18-pageable.json.gz";
const JOB = "-p h100 --input 256MiB --output 256MiB --kernel-time 5ms";
const TEN = "t4,l4,a10,v100,l40s,rtx4090,a100,h100,h200,b200";
export const PAGES = {
  explain: `explain ${PAGEABLE}`,
  training: "explain validation/data/profiled/h100/t5-training.plain.json.gz",
  job: "explain examples/ranks.toml -p h100-x8",
  part: `simulate ${PAGEABLE} --time-range 1ms..`,
  rewritten: `simulate ${PAGEABLE} --rewrite pinned -p h200`,
  compare: `compare ${PAGEABLE} traces/tests/pytorch/resnet18-prefetch.json.gz`,
  tune: `tune ${JOB}`,
  all: "tune -p h100 --input 16MiB --output 16MiB --kernel-time 300us --all --chunks 1,2,4,8,16",
  offload: "offload examples/llama-layers.toml -p h200 --device-memory 5GiB",
  upgrades: "whatif examples/weights-ring.toml -p a100",
  profiles: `whatif ${PAGEABLE} --vary profile=${TEN}`,
  heat: `whatif ${JOB} --vary link.generation=1,2,3,4,5 --vary link.lanes=2,4,8,16`,
  misfits: `whatif examples/decoder-layer.toml -p h100 --vary gpu.memory=256MiB,1GB,2GiB,24GB,80GiB --vary gpu.sms=66,132`,
  sweep: "whatif examples/overlap.toml -p h100 --vary link.generation=3,4 --vary copy.engines=1,2",
  prices:
    "whatif examples/decoder-layer.toml --price l4=0.8 --price a100-80gb=1.8 --price h100=3.5",
  layers: "whatif examples/llama-layers.toml --vary profile=a100,h100,gh200 --device-memory 5GiB",
  blocks: "explain examples/cache-blocks.toml -p h100",
  trainer: "explain traces/tests/recorded/transformers.json.gz",
  validate: "validate --from validation/data/h100-full-suite.json -p h200",
  // The link is too slow, so that the prediction goes wrong.
  operations:
    "validate --from validation/data/second-h100/operations.json -p h100 --set link.d2h_efficiency=0.7 --operations",
};

const made = new Map();

/** The page of a command line, and its JSON. */
export function make(line, input = "") {
  if (!made.has(line + input)) {
    const file = join(folder, `${made.size}.html`);
    const words = [...line.split(" "), "--json", "--html", file];
    const json = execFileSync(COMMAND, words, {
      cwd: ROOT,
      input,
      stdio: "pipe",
      maxBuffer: 2 ** 26,
    });
    made.set(line + input, { url: pathToFileURL(file).href, answer: JSON.parse(json) });
  }
  return made.get(line + input);
}

function onPath(...names) {
  return execFileSync("sh", ["-c", names.map((name) => `command -v ${name}`).join(" || ")], {
    encoding: "utf8",
  }).trim();
}

export function launch(name, isDark = false) {
  if (name === "firefox") {
    const extraPrefsFirefox = {
      "layout.css.prefers-color-scheme.content-override": isDark ? 0 : 1,
    };
    return puppeteer.launch({
      browser: name,
      executablePath: onPath("firefox", "firefox-esr"),
      extraPrefsFirefox,
    });
  }
  const args = [
    "--disable-gpu",
    "--disable-component-update",
    `--blink-settings=preferredColorScheme=${isDark ? 0 : 1}`,
  ];
  // Chromium refuses to start its sandbox as root.
  if (process.getuid?.() === 0) args.push("--no-sandbox");
  return puppeteer.launch({ executablePath: onPath("chromium"), args });
}

// Each browser keeps one, as a new tab takes Firefox longer than most tests do.
const tabs = new Map();

/** Gives `use` the open page. It fails if the page has an error, or asks for another file. */
export async function visit(browser, { url }, size, use) {
  if (!tabs.has(browser)) tabs.set(browser, await browser.newPage());
  const [page, faults] = [tabs.get(browser), []];
  await page.goto("about:blank");
  try {
    page.on("pageerror", (error) => faults.push(error.message));
    page.on("request", (request) => {
      // Firefox loads a font of its own as data.
      if (request.url() !== url && !request.url().startsWith("data:")) faults.push(request.url());
    });
    await page.setViewport(size);
    await page.goto(url);
    await settle(page);
    await use(page);
    assert.deepEqual(faults, []);
  } finally {
    page.off("pageerror").off("request");
  }
}

/** Waits until what was changed has been drawn. */
export function settle(page) {
  return page.evaluate(async () => {
    for (let frame = 0; frame < 4; frame++) await new Promise(requestAnimationFrame);
  });
}
