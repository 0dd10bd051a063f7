// What a reader does on a page, with real input, and what can be seen there.
import { settle } from "./pages.js";

const SCALES = { ns: 1e-3, µs: 1, ms: 1e3, s: 1e6 };

export const text = (page, selector) => page.$eval(selector, (element) => element.textContent);
export const texts = (page, selector) =>
  page.$$eval(selector, (all) => all.map((each) => each.textContent.trim()));
export const box = (page, selector) =>
  page.$eval(selector, (element) => element.getBoundingClientRect().toJSON());

/** The times in a text, in microseconds. */
export function times(words) {
  return [...words.matchAll(/([\d.]+) (ns|µs|ms|s)\b/g)].map(
    ([, number, unit]) => number * SCALES[unit],
  );
}

/** The start and the end of what the timeline shows. */
export async function shown(page) {
  await settle(page);
  return times(await text(page, ".window"));
}

export const row = (name, panel = 1) => `.panel:nth-child(${panel}) span[title="${name}"] + canvas`;

export async function scrollTo(page, selector, block = "center") {
  await page.$eval(selector, (element, block) => element.scrollIntoView({ block }), block);
  await settle(page);
}

/** Points at a time in a row, and reads what is said of it. */
export async function pointAt(page, name, time, depth = 0.4) {
  await scrollTo(page, row(name));
  const [[start, end], { left, top, width, height }] = [
    await shown(page),
    await box(page, row(name)),
  ];
  await page.mouse.move(left + ((time - start) / (end - start)) * width, top + depth * height);
  await settle(page);
  return text(page, ".detail");
}

export async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
  await settle(page);
  return text(page, ".detail");
}

export async function holding(page, key, action) {
  await page.keyboard.down(key);
  await action();
  await page.keyboard.up(key);
}

export async function isOnScreen(page, selector) {
  const { top, bottom } = await box(page, selector);
  return top >= -1 && bottom <= page.viewport().height + 1;
}

/** How many pixels of each of a canvas's lines have one of the page's colours. */
export function painted(page, selector, colour) {
  const count = (canvas, colour) => {
    const hex = getComputedStyle(canvas).getPropertyValue(`--${colour}`).trim();
    const wanted = [1, 3, 5].map((at) => Number.parseInt(hex.slice(at, at + 2), 16));
    const { data } = canvas.getContext("2d").getImageData(0, 0, canvas.width, canvas.height);
    const lines = new Array(canvas.height).fill(0);
    for (let at = 0; at < data.length; at += 4) {
      const isOfColour = wanted.every((part, index) => Math.abs(data[at + index] - part) < 12);
      if (isOfColour) lines[Math.floor(at / 4 / canvas.width)] += data[at + 3] / 255;
    }
    return lines;
  };
  return page.$eval(selector, count, colour);
}

export const sum = (numbers) => numbers.reduce((all, each) => all + each, 0);
