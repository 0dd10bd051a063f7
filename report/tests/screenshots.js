// Saves a picture of every page, wide and narrow, light and dark, for a person to look at.
// Usage: node screenshots.js FOLDER [chromium|firefox]
import { join } from "node:path";
import { launch, make, NARROW, PAGES, settle, visit, WIDE } from "./pages.js";

const [folder, browserName = "chromium"] = process.argv.slice(2);
for (const theme of ["light", "dark"]) {
  const browser = await launch(browserName, theme === "dark");
  for (const [name, line] of Object.entries(PAGES)) {
    for (const [width, size] of Object.entries({ wide: WIDE, narrow: NARROW })) {
      await visit(browser, make(line), size, async (page) => {
        // Only the rows on screen are drawn.
        const height = await page.evaluate(() => document.documentElement.scrollHeight);
        await page.setViewport({ ...size, height });
        await (await page.$("[data-fix]"))?.click();
        await settle(page);
        await page.screenshot({
          path: join(folder, `${name}-${width}-${theme}.png`),
          fullPage: true,
        });
      });
    }
  }
  await browser.close();
}
