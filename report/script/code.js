// Copies code to the clipboard.
import { part } from "dom.js";

const MILLISECONDS_SHOWN = 2000;

/** @param {HTMLElement} block */
export function makeCopyable(block) {
  const [code, button] = [part(block, "code"), part(block, "button")];
  button.addEventListener("click", async () => {
    try {
      await navigator.clipboard.writeText(code.textContent ?? "");
      button.textContent = "Copied";
    } catch {
      // A notebook's frame may not use the clipboard, but its reader may.
      getSelection()?.selectAllChildren(code);
      button.textContent = "Selected";
    }
    setTimeout(() => button.replaceChildren("Copy"), MILLISECONDS_SHOWN);
  });
}
