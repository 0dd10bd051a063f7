import assert from "node:assert/strict";
import { test } from "node:test";
import { inflateSync } from "node:zlib";
import { make, NARROW, PAGES, settle, WIDE } from "./pages.js";
import {
  box,
  holding,
  isOnScreen,
  painted,
  pointAt,
  press,
  row,
  scrollTo,
  shown,
  sum,
  text,
  texts,
  times,
} from "./reader.js";
import { inEachBrowser } from "./suite.js";

const simulated = (ops) => make("simulate - -p h100", JSON.stringify({ version: 1, ops }));
const kernel = (name, stream, time) => ({
  op: "kernel",
  name,
  stream,
  time,
  blocks: 1,
  threads: 32,
});
const near = (value, expected, share) =>
  assert.ok(Math.abs(value - expected) <= share * expected, `${value} is not ${expected}`);

const CHAIN = [
  { op: "copy", stream: 1, direction: "h2d", bytes: "64 MiB" },
  { op: "record", stream: 1, event: "ready" },
  { op: "wait", stream: 2, event: "ready" },
  kernel("first", 2, "1 ms"),
  kernel("second", 2, "1 ms"),
];
const TALL = Array.from({ length: 120 }, (_, stream) => kernel(`k${stream}`, stream + 1, "1 ms"));

inEachBrowser((open) => {
  const on = (what, made, use, size = WIDE) => test(what, () => open(made(), size, use));

  on(
    "a staged copy is one operation, and fills its engine as far as that is busy",
    () => make(PAGES.explain),
    async (page) => {
      const said = await pointAt(page, "copy engine 0", 5000);
      assert.match(said, /^pageable h2d copy of 73\.5 MiB: .* in 74 pieces/);
      near(times(said)[0], 11_800, 0.05);
      const { usage } = make(PAGES.explain).answer;
      const busy = usage.find((part) => part.resource.endsWith("copy engine 0")).busy_percent / 100;
      const { width } = await box(page, row("copy engine 0"));
      // The outline around each copy adds a little.
      const filled = sum(await painted(page, row("copy engine 0"), "input")) / (width * 18);
      assert.ok(filled > 0.8 * busy && filled < busy + 0.04, `${filled} for ${busy}`);
      assert.ok((await texts(page, ".panel span")).includes("stream 7"));
    },
  );

  on(
    "each step of a plan is marked, above the run after it",
    () => make(PAGES.explain),
    async (page) => {
      const { total_us, plan } = make(PAGES.explain).answer;
      const totals = [total_us, ...plan.steps.map((step) => step.total_us)];
      for (const [index, step] of plan.steps.entries()) {
        await page.click(`[data-fix="${index}"]`);
        await settle(page);
        assert.match(
          await text(page, ".matches"),
          new RegExp(`^${step.kind}: ${step.operation_count} operations`),
        );
        const titled = (await texts(page, ".panel h3")).map((title) => times(title)[0]);
        assert.equal(titled.length, 2);
        for (const side of [0, 1]) near(titled[side], totals[index + side], 0.005);
        assert.ok((await isOnScreen(page, row("SMs"))) && (await isOnScreen(page, row("SMs", 2))));
        assert.ok(sum(await painted(page, row("copy engine 0"), "found")) > 50);
        assert.equal(sum(await painted(page, row("SMs"), "found")), 0);
        assert.match(await press(page, "n", "n"), /h2d copy of 73\.5 MiB/);
        if (index === 0) await page.evaluate(() => history.back());
        else await page.click("[data-command=leave]");
        await page.waitForSelector(`[data-fix="${index}"]:focus`);
        await settle(page);
        assert.ok(await isOnScreen(page, `[data-fix="${index}"]`));
      }
    },
  );

  on(
    "all the places and operations of a finding can be seen",
    () => make(PAGES.training),
    async (page) => {
      const [finding] = make(PAGES.training).answer.plan.steps;
      await page.click(".findings summary");
      assert.equal((await texts(page, "details[open] li")).length, finding.sources.length);
      await page.click("[data-fix]");
      await press(page, "p");
      assert.match(
        await text(page, ".matches"),
        new RegExp(`${finding.operation_count} of ${finding.operation_count} `),
      );
    },
  );

  on(
    "a search counts and steps through kernels, by any part of their names",
    () => {
      const long = `void cutlass::Kernel<a::Traits<${"b::Shape<1, 2>, ".repeat(20)}c::Wgrad>>(Params)`;
      const turn = [
        kernel("fprop", 1, "900 us"),
        kernel("wgrad_small", 1, "2 us"),
        kernel(long, 1, "98 us"),
      ];
      return simulated([{ op: "repeat", count: 1000, ops: turn }]);
    },
    async (page) => {
      await page.type("input", "WGRAD");
      assert.equal(await text(page, ".matches"), "2000 operations, 100 ms in all.");
      assert.match(await press(page, "Enter", "Enter", "Enter"), /^wgrad_small: 2 µs/);
      assert.match(await text(page, ".matches"), /^3 of 2000/);
      const [start, end] = await shown(page);
      assert.ok(start < 1915 && 1905 < end && end - start < 300, `${start} to ${end}`);
      await holding(page, "Shift", () => press(page, "Enter"));
      assert.match(await text(page, ".matches"), /^2 of 2000/);
      await page.type("input", "?");
      assert.equal(await text(page, ".matches"), "No operation is found.");
    },
  );

  on(
    "the tables of time sort by value, and lead to the operations",
    () => make(PAGES.training),
    async (page) => {
      const tables = await page.$$("table:has(.to-operations)");
      assert.equal(tables.length, 2);
      for (const table of tables) {
        const column = (index) =>
          table.$$eval(`td:nth-child(${index})`, (cells) => cells.map((cell) => cell.textContent));
        for (const sign of [-1, 1]) {
          await (await table.$("th:nth-child(5) button")).click();
          const means = (await column(5)).flatMap(times);
          assert.ok(means.length > 20);
          assert.deepEqual(
            means,
            means.toSorted((a, b) => sign * (a - b)),
          );
        }
        await (await table.$(".to-operations")).click();
        const [[name], [count]] = [await column(1), await column(4)];
        assert.ok((await text(page, ".matches")).startsWith(`${name}: ${count} operation`));
      }
    },
  );

  for (const [what, made] of Object.entries({
    "staged copies": () => make(PAGES.explain),
    "skipped turns": () =>
      simulated([{ op: "repeat", count: 400_000, ops: [kernel("k", 1, "9 us")] }]),
  })) {
    on(`a row of a table and its link give the same figures, for ${what}`, made, async (page) => {
      const [link] = await page.$$(
        "::-p-xpath(//button[starts-with(., 'pageable h2d') or . = 'k'])",
      );
      const [name, time, , count] = await link.evaluate((link) =>
        [...link.closest("tr").cells].map((cell) => cell.textContent),
      );
      await link.click();
      const found = await text(page, ".matches");
      assert.ok(found.startsWith(`${name}: ${count} operations, ${time} in all`), found);
    });
  }

  on(
    "what is found stands out on a busy GPU",
    () => {
      const busy = { op: "repeat", count: 1000, ops: [kernel("common", 1, "100 us")] };
      return simulated([busy, kernel("rare", 1, "1 us"), busy]);
    },
    async (page) => {
      await scrollTo(page, row("SMs"));
      const before = sum(await painted(page, row("SMs"), "kernel"));
      await page.type("input", "rare");
      await settle(page);
      assert.ok(sum(await painted(page, row("SMs"), "kernel")) < 0.3 * before);
      assert.ok((await painted(page, row("SMs"), "found")).slice(0, 18).every((line) => line >= 5));
    },
  );

  on(
    "a read-out starts at its top for each operation",
    () => {
      const long = (name) => `void ${name}<${"a::Shape<1, 2>, ".repeat(200)}int>(Params)`;
      return simulated([kernel(long("first"), 1, "1 ms"), kernel(long("second"), 1, "1 ms")]);
    },
    async (page) => {
      await page.type("input", "Shape");
      await press(page, "Enter");
      await page.click(".whole-name summary");
      assert.ok(
        (await page.$eval(".dock", (dock) => Object.assign(dock, { scrollTop: 500 }).scrollTop)) >
          0,
      );
      await page.focus("input");
      assert.match(await press(page, "Enter"), /^second/);
      assert.match(await text(page, ".whole-name code"), /^void second</);
      assert.equal(await page.$eval(".dock", (dock) => dock.scrollTop), 0);
    },
    NARROW,
  );

  on(
    "a printed page has the rows that were never on screen",
    () => simulated(TALL.slice(0, 12)),
    async (page) => {
      const pdf = Buffer.from(await page.pdf()).toString("latin1");
      // Firefox prints a row as a picture, and Chromium as its shapes, here in the kernels' colour.
      const contents = [...pdf.matchAll(/FlateDecode.*?stream\r?\n(.*?)endstream/gs)].map(
        ([, packed]) => inflateSync(Buffer.from(packed, "latin1")).toString("latin1"),
      );
      const rows = [pdf, ...contents].join().match(/\/Subtype \/Image|0 \.6196 \.451 rg/g);
      assert.ok(rows.length >= 12, `${rows.length}`);
    },
    { width: 800, height: 100 },
  );

  on(
    "the keyboard alone selects, reads, and goes to a cause and back",
    () => simulated(CHAIN),
    async (page) => {
      for (let tabs = 0; !(await page.$(".panels:focus")); tabs++) {
        assert.ok(tabs < 10);
        await page.keyboard.press("Tab");
      }
      assert.match(
        await press(page, "ArrowDown", "ArrowDown", "ArrowDown", "ArrowRight"),
        /^second: 1 ms .*\(SMs\), on the critical path/,
      );
      assert.match(
        await press(page, "Enter"),
        /^first: .* Waited for h2d copy of 64 MiB on stream 1, which an event/,
      );
      assert.match(await press(page, "Enter"), /^h2d copy of 64 MiB: .*\(copy engine 0\)/);
      assert.match(await press(page, "Enter"), /\(host thread 0\)/);
      assert.match(await press(page, "Backspace", "Backspace"), /^first/);

      await press(page, "0", "Escape");
      const [, total] = await shown(page);
      await press(page, "+");
      await holding(page, "Shift", () => press(page, "ArrowRight"));
      const [start, end] = await shown(page);
      near(start, 0.35 * total, 0.02);
      near(end, 0.85 * total, 0.02);
    },
  );

  on(
    "kernels that run at once are each seen and described",
    () => simulated([1, 2, 3].map((n) => kernel(`k${n}`, n, `${n} ms`))),
    async (page) => {
      for (const n of [1, 2, 3])
        assert.match(await pointAt(page, "SMs", 500, (n - 0.6) / 3), new RegExp(`^k${n}: ${n} ms`));
      const { width } = await box(page, row("SMs"));
      const lines = await painted(page, row("SMs"), "kernel");
      for (const n of [1, 2, 3]) near(lines[(n - 1) * 24 + 3], (n / 3) * width, 0.03);
    },
  );

  on(
    "the wheel scrolls the page under the axis, and zooms with Ctrl",
    () => simulated(TALL),
    async (page) => {
      await pointAt(page, "stream 20", 500);
      const [whole, scrolled] = [await shown(page), await page.evaluate(() => scrollY)];
      await page.mouse.wheel({ deltaY: 600 });
      await page.waitForFunction((before) => scrollY > before + 300, {}, scrolled);
      assert.deepEqual(await shown(page), whole);
      assert.ok((await isOnScreen(page, ".axis")) && (await isOnScreen(page, ".detail")));

      await pointAt(page, "stream 80", 500);
      const { top } = await box(page, row("stream 80"));
      assert.ok(sum(await painted(page, row("stream 80"), "kernel")) > 1000);
      await holding(page, "Control", () => page.mouse.wheel({ deltaY: -300 }));
      await page.waitForFunction(
        () => !document.querySelector(".window").textContent.startsWith("0 "),
      );
      const [start, end] = await shown(page);
      near((500 - start) / (end - start), 500 / whole[1], 0.05);
      assert.equal((await box(page, row("stream 80"))).top, top);
    },
  );

  on(
    "a drag goes on outside the timeline",
    () => simulated(CHAIN),
    async (page) => {
      for (const _ of [1, 2, 3]) await page.click("[data-command=zoomIn]");
      const [[start, end], { right, top, width }] = [
        await shown(page),
        await box(page, row("SMs")),
      ];
      await page.mouse.move(right - 10, top + 5);
      await page.mouse.down();
      await page.mouse.move(right - 10, 5, { steps: 3 });
      await page.mouse.move(right - 10 - width / 2, 5, { steps: 3 });
      await page.mouse.up();
      near((await shown(page))[0], (start + end) / 2, 0.01);
    },
  );

  for (const size of [WIDE, NARROW]) {
    on(
      `no row moves while its text changes, ${size.width} px wide`,
      () => make(PAGES.explain),
      async (page) => {
        const place = () =>
          page.$eval(row("SMs"), (canvas) =>
            Math.round(canvas.getBoundingClientRect().top + scrollY),
          );
        const [before, said] = [await place(), new Set()];
        for (const time of [12_500, 15_000, 18_000, 35_000]) {
          said.add(await pointAt(page, "SMs", time));
          assert.equal(await place(), before);
        }
        await page.type("input", "pageable");
        said.add(await press(page, "Enter"));
        assert.equal(await place(), before);
        assert.ok(said.size >= 4);
      },
      size,
    );
  }

  on(
    "two fingers zoom, and a tap selects",
    () => simulated(CHAIN),
    async (page) => {
      await scrollTo(page, row("SMs"));
      const [[, total], { left, top, width }] = [await shown(page), await box(page, row("SMs"))];
      const [middle, y] = [left + width / 2, top + 8];
      const fingers = [
        await page.touchscreen.touchStart(middle - 20, y),
        await page.touchscreen.touchStart(middle + 20, y),
      ];
      for (const spread of [40, 60, 80]) {
        await fingers[0].move(middle - spread, y);
        await fingers[1].move(middle + spread, y);
      }
      for (const finger of fingers) await finger.end();
      const [start, end] = await shown(page);
      near(end - start, total / 4, 0.1);
      await page.touchscreen.tap(middle, y);
      await settle(page);
      assert.match(await text(page, ".detail"), /^first/);
    },
    { ...NARROW, hasTouch: true },
  );

  const NAME = "</script><img src=x onerror=alert(1)>";
  on(
    "a name stays text among 100,000 operations",
    () => simulated([{ op: "repeat", count: 100_000, ops: [kernel(NAME, 1, "1 us")] }]),
    async (page) => {
      assert.ok((await pointAt(page, "SMs", 100_000)).startsWith(NAME));
      assert.equal(await text(page, ".to-operations"), NAME);
      assert.equal(await page.evaluate(() => document.images.length), 0);
    },
  );
});
