// Put into a report by browser.rs. It uses the page as a reader would, and leaves what it saw.
const errors = [];
addEventListener("error", (event) => errors.push(event.message));
addEventListener("securitypolicyviolation", (event) => errors.push(event.blockedURI));

addEventListener("load", () => {
  const text = (selector) => document.querySelector(selector)?.textContent;
  const seen = {
    errors,
    answer: text("h1"),
    requests: performance.getEntriesByType("resource").length,
    images: document.images.length,
    marks: document.querySelectorAll("svg circle").length,
    cells: document.querySelectorAll(".heat td").length,
    background: getComputedStyle(document.body).backgroundColor,
  };
  const canvas = document.querySelector("canvas");
  if (canvas) {
    const pixels = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height).data;
    seen.painted = pixels.filter((value, index) => index % 4 === 3 && value > 0).length;
    const box = canvas.getBoundingClientRect();
    canvas.dispatchEvent(new PointerEvent("pointermove", { clientX: box.right - 300, clientY: box.bottom - 16 }));
    seen.detail = text(".detail");
    seen.windows = [text(".window")];
    document.querySelector("button").click();
    seen.windows.push(text(".window"));
    canvas.dispatchEvent(new KeyboardEvent("keydown", { key: "ArrowRight" }));
    seen.windows.push(text(".window"));
  }
  const report = Object.assign(document.createElement("script"), { id: "seen", type: "application/json" });
  report.textContent = JSON.stringify(seen).replaceAll("<", "\\u003c");
  document.body.append(report);
});
