// What must hold on every page, in dark mode, on a phone and on a desktop.
import assert from "node:assert/strict";
import { test } from "node:test";
import * as faults from "./faults.js";
import { make, NARROW, PAGES, settle, WIDE } from "./pages.js";
import { text, texts } from "./reader.js";
import { inEachBrowser } from "./suite.js";

async function saysWhatWasAsked(page, line, { warnings, notes }) {
  const request = await text(page, ".request");
  const given = line.replaceAll("-p ", "--profile ").replace("--from ", "").split(" ").slice(1);
  for (const word of given) assert.ok(request.includes(word), `${word} in ${request}`);
  assert.doesNotMatch(request, /\d{8}/);
  assert.deepEqual(
    await texts(page, ".warning"),
    warnings.map((warning) => `Warning: ${warning}`),
  );
  assert.deepEqual(await texts(page, ".note"), notes);
  assert.ok((await texts(page, "header > .note")).length <= 3);
  assert.equal((await texts(page, ".hypothesis")).length, Number(line.includes("--rewrite")));
}

/** Fills each read-out with the longest text that is at hand. */
async function readOut(page) {
  await page.evaluate(() => {
    const longest = (selector, textOf) =>
      [...document.querySelectorAll(selector)].sort(
        (a, b) => textOf(b).length - textOf(a).length,
      )[0];
    longest("[data-says]", (point) => point.dataset.says)?.focus();
    longest(".to-operations, .to-timeline", (link) => link.textContent)?.click();
    document.querySelector("[data-command=nextMatch]")?.click();
    for (const details of document.querySelectorAll("details")) details.open = true;
  });
  await settle(page);
}

/** Rows are drawn only on screen, so printing must draw the others. */
function rowsThatPrintBlank() {
  dispatchEvent(new Event("beforeprint"));
  const blank = [...document.querySelectorAll(".panel canvas")].filter(
    (canvas) =>
      canvas.width === 0 ||
      !canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean),
  );
  const paper = getComputedStyle(document.body).backgroundColor;
  dispatchEvent(new Event("afterprint"));
  return { blank: blank.length, paper };
}

inEachBrowser((open) => {
  for (const [title, line] of Object.entries(PAGES)) {
    test(title, () =>
      open(make(line), NARROW, async (page) => {
        const paper = await page.evaluate(() => getComputedStyle(document.body).backgroundColor);
        assert.equal(paper, "rgb(20, 23, 28)");
        await saysWhatWasAsked(page, line, make(line).answer);
        assert.deepEqual(await page.evaluate(rowsThatPrintBlank), {
          blank: 0,
          paper: "rgb(255, 255, 255)",
        });
        await readOut(page);
        for (const size of [NARROW, WIDE]) {
          await page.setViewport(size);
          for (const [fault, find] of Object.entries(faults))
            assert.deepEqual(await page.evaluate(find), [], `${fault}, ${size.width} px wide`);
        }
        assert.equal((await texts(page, ".code button")).length, (await texts(page, "pre")).length);
      }),
    );
  }
}, true);
