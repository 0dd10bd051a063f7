import assert from "node:assert/strict";
import { test } from "node:test";
import { brokenWords, faintText } from "./faults.js";
import { make, NARROW, PAGES, settle, WIDE } from "./pages.js";
import { holding, isOnScreen, press, text, texts, times } from "./reader.js";
import { inEachBrowser } from "./suite.js";

inEachBrowser((open, name) => {
  const on = (what, line, use, size = WIDE) =>
    test(what, () => open(make(line), size, (page) => use(page, make(line).answer)));

  on("the tuning curve gives each time and plan", PAGES.tune, async (page, { curve, best }) => {
    const index = curve.findIndex((point) => point.chunks === 16);
    await page.hover(`.bars tbody tr:nth-child(${index + 1}) .bar`);
    const said = await text(page, ".says");
    assert.match(
      said,
      new RegExp(`^16 × 16 MiB: .* 16 chunks of 16 MiB on ${curve[index].streams} streams`),
    );
    const written = [
      times(said)[0],
      times((await texts(page, ".sortable td:nth-child(2)"))[index])[0],
    ];
    for (const time of written) assert.ok(Math.abs(time / curve[index].total_us - 1) < 0.005);
    assert.match(await text(page, ".bars .marked"), new RegExp(`^\\s*${best.chunks} × .* best`));
  });

  on(
    "the scatter names the worst case, and is tied to the table",
    PAGES.validate,
    async (page, { cases }) => {
      assert.deepEqual(
        await texts(page, ".names li"),
        cases.slice(0, 5).map(({ name }) => name),
      );
      await page.hover(".point.named");
      const { name, error_percent: error } = cases[0];
      const sign = error > 0 ? "+" : "";
      assert.ok((await text(page, ".says")).startsWith(`${name}: ${sign}${error.toFixed(1)}%`));
      assert.match(await text(page, ".says"), /Nine runs in ten took from/);
      assert.equal((await texts(page, ".spread")).length, cases.length);
      await page.click("table:has(.to-point) th button");
      await page.click(".point.named");
      assert.equal(await text(page, "tr.chosen td"), cases[0].name);
      assert.ok(await isOnScreen(page, "tr.chosen"));
      await page.click('[data-case="50"] .to-point');
      await settle(page);
      assert.ok(
        (await text(page, ".says")).startsWith(`${cases[50].name}:`) &&
          (await isOnScreen(page, ".point.chosen")),
      );
    },
  );

  on(
    "timed operations say why they end later, and one is marked",
    PAGES.operations,
    async (page) => {
      assert.match(
        await text(page, "body"),
        /end at 14\.8 ms as measured .* the table has 13\.7 ms/,
      );
      assert.match(
        await text(page, ".matches"),
        /first goes wrong. Predicted: 1 operation, .* Measured: 1 operation/,
      );
      await page.focus(".panels");
      const [, index] = (await text(page, ".panel")).match(/first goes wrong at operation (\d+)/);
      for (const side of ["Predicted", "Measured"])
        assert.match(await press(page, "n"), new RegExp(`${side}, stream.*Operation ${index}\\.`));
    },
  );

  on(
    "the events' own cost is no departure",
    "validate --from validation/data/h200-operations.json -p h200",
    async (page, { cases }) => {
      assert.ok(cases[0].operations.every((operation) => operation.diverges));
      assert.match(await text(page, ".panel"), /no one operation is off/);
      assert.equal(await text(page, ".matches"), "");
    },
  );

  on("upgrades are named as hardware", PAGES.upgrades, async (page, { points }) => {
    const names = await texts(page, '.bars [scope="row"]');
    assert.equal(names.length, 1 + points.flatMap((point) => point.steps).length);
    for (const name of ["NVIDIA A100-SXM4-40GB current", "PCIe 5.0 x16", "32 hardware queues"])
      assert.ok(names.includes(name));
  });

  on(
    "ten profiles are ten names",
    PAGES.profiles,
    async (page, { axes }) => {
      const names = await texts(page, '.bars [scope="row"]');
      assert.deepEqual(
        names.map((name) => name.split(" ")[0]),
        axes[0].values,
      );
    },
    NARROW,
  );

  on("a comparison shows both runs on one axis", PAGES.compare, async (page) => {
    assert.deepEqual(await texts(page, ".panel h3"), ["Before: 84 ms", "After: 38.6 ms"]);
    assert.equal(await text(page, ".window"), "0 µs to 84 ms");
  });

  on(
    "each version has its label, and its own count of what is found",
    PAGES.compare,
    async (page) => {
      assert.match(await text(page, ".request"), /Before: \S+pageable.*After: \S+prefetch/s);
      assert.match(await text(page, ".note"), /^It is faster mainly because .* pageable staging/);
      await page.type("input", "max_pool");
      assert.match(await text(page, ".matches"), /^Before: 4 operations, .* After: 4 operations, /);
    },
  );

  on(
    "any case leads to its timeline, and back",
    PAGES.validate,
    async (page, { cases, warnings }) => {
      assert.match(warnings.at(-1), /is of another GPU/);
      for (const row of [cases.length - 1, 40]) {
        await page.click(`tr[data-case="${row}"] .to-timeline`);
        await settle(page);
        assert.ok((await text(page, ".panel p")).includes(cases[row].name));
        const [total] = times(await text(page, ".panel h3"));
        assert.ok(Math.abs(total / cases[row].predicted_us - 1) < 0.01);
        await page.click("[data-command=leave]");
        assert.ok(await isOnScreen(page, `tr[data-case="${row}"] .to-timeline`));
      }
    },
  );

  on(
    "the heading counts the steps of the plan",
    PAGES.explain,
    async (page, { findings, plan }) => {
      assert.deepEqual([findings.length, plan.steps.length], [1, 2]);
      assert.match(await text(page, "h1"), /and make 1 more change/);
      assert.equal((await texts(page, ".findings > li")).length, 2);
      assert.deepEqual(await page.evaluate(faintText), []);
      assert.equal(
        await page.evaluate(() => getComputedStyle(document.body).backgroundColor),
        "rgb(255, 255, 255)",
      );
    },
  );

  on("code is copied by its button", PAGES.explain, async (page, { plan }) => {
    await page.click(".code button");
    await page.waitForFunction(
      () => document.querySelector(".code button").textContent === "Copied",
    );
    await page.focus("input");
    if (name === "chromium") await page.keyboard.press("v", { commands: ["paste"] });
    else await holding(page, "Control", () => page.keyboard.press("v"));
    const pasted = await page.$eval("input", (input) => input.value);
    assert.ok(pasted.includes(plan.steps[1].code.trim().split("\n").at(-1)), pasted);
  });

  on("a plan with other memory than the best one's says so", PAGES.all, async (page, { curve }) => {
    const names = await texts(page, '.bars [scope="row"]');
    assert.equal(curve[0].memory, "zero-copy");
    assert.deepEqual(
      names.map((name) => name.includes("zero-copy")),
      curve.map(({ memory }) => memory === "zero-copy"),
    );
  });

  on("a sweep's bars are named for what they vary", PAGES.sweep, async (page) => {
    assert.deepEqual(await texts(page, ".bars tbody:first-of-type th"), [
      "link.generation=3",
      "copy.engines=1",
      "copy.engines=2",
    ]);
    assert.deepEqual(await page.evaluate(brokenWords), []);
  });

  on(
    "five groups keep their chart beside machines that do not fit",
    PAGES.misfits,
    async (page, { points }) => {
      const cells = await texts(page, ".heat td");
      assert.deepEqual(
        cells.map((cell) => cell === "does not fit"),
        points.map(({ fits }) => !fits),
      );
      assert.deepEqual([cells.length, points[0].fits], [10, false]);
    },
  );
});
