// Runs the same tests in each browser.
import { after, before, describe } from "node:test";
import { launch, visit } from "./pages.js";

const BROWSERS = ["chromium", "firefox"];

/** `define` gets `visit` for a browser that stays open through its tests, and that browser's name. */
export function inEachBrowser(define, isDark = false) {
  for (const name of BROWSERS) {
    describe(name, () => {
      let browser;
      before(async () => {
        browser = await launch(name, isDark);
      });
      after(() => browser.close());
      define((made, size, use) => visit(browser, made, size, use), name);
    });
  }
}
