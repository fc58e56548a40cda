// The dashboard in a tab of Chromium. A test fails if its page throws, or asks another site for anything.

import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import { after } from "node:test";
import { eventually, PATIENCE_MS, plan } from "./site.mjs";

const { chromium } = createRequire(`${plan.tools}/`)("playwright-core");
const browser = await chromium.launch({ executablePath: plan.chromium, args: ["--disable-gpu"] });
const context = await browser.newContext({ reducedMotion: "reduce" });
after(() => browser.close());
/** A new tab takes a new process, which is most of what a test costs. */
const spareTabs = [];

export const PHONE = { width: 360, height: 740 };
const DESK = { width: 1320, height: 900 };

/** It is signed in as `user`, or with the server's own token, unless `isSignedIn` is false. */
export async function openTab(test, site, address, { user, isSignedIn = true, viewport = DESK } = {}) {
  const page = spareTabs.pop() ?? (await context.newPage());
  await page.setViewportSize(viewport);
  await page.goto(`${site.url}health`);
  await page.evaluate((token) => {
    sessionStorage.clear();
    if (token) sessionStorage.setItem("wasm-exec-token", token);
  }, isSignedIn && site.tokenOf(user));
  page.setDefaultTimeout(PATIENCE_MS);
  const complaints = [];
  page.on("pageerror", (error) => complaints.push(error.message));
  page.on("console", (line) => {
    if (line.type() === "error" && !line.text().startsWith("Failed to load")) complaints.push(line.text());
  });
  page.on("request", (request) => {
    const isOwn = request.url().startsWith(site.url) || /^(blob|data):/.test(request.url());
    if (!isOwn && !request.isNavigationRequest()) complaints.push(request.url());
  });
  test.after(async () => {
    if (!test.passed) test.diagnostic((await page.locator("body").innerText()).slice(0, 3000));
    const injected = await page.locator("#injected").count();
    await page.removeAllListeners();
    spareTabs.push(page);
    assert.deepEqual({ complaints, injected }, { complaints: [], injected: 0 });
  });
  await page.goto(site.url + address);

  const button = (name, within = page) => within.getByRole("button", { name, exact: true });
  const find = (selector, hasText) => page.locator(selector, { hasText }).filter({ visible: true });
  return {
    page,
    button,
    find,
    field: (label) => page.getByLabel(label, { exact: true }),
    follow: (name) => page.getByRole("link", { name }).first().click(),
    sees: (selector, text) => eventually(() => find(selector, text).count(), `${selector} with ${text}`),
    /** Waits until exactly so many are shown. */
    counts: (selector, number) => eventually(async () => (await page.locator(selector).count()) === number),
    /** Spares the wait for the page's next look at the server. */
    refresh: () => page.evaluate(() => dispatchEvent(new Event("refresh"))),

    /** The second click comes only once `inBetween` has settled, as when the first one's work is very quick. */
    async slowDoubleClick(name, inBetween) {
      await button(name).click();
      await inBetween();
      await button(name).hover();
      await page.mouse.down({ clickCount: 2 });
      await page.mouse.up({ clickCount: 2 });
    },

    async download(target) {
      const [download] = await Promise.all([page.waitForEvent("download"), target.click()]);
      return readFile(await download.path(), "utf8");
    },

    /** Checks that the view fits a phone and a desk, and takes the screenshots that the plan asks for. */
    async inspect(name) {
      for (const size of [PHONE, DESK]) {
        await page.setViewportSize(size);
        const width = await page.evaluate(() => document.documentElement.scrollWidth);
        assert.ok(width <= size.width, `${name} is ${width} wide in a window of ${size.width}`);
        for (const colorScheme of plan.screenshots ? ["dark", "light"] : []) {
          await page.emulateMedia({ colorScheme });
          await page.mouse.move(0, 0);
          await page.screenshot({
            path: `${plan.screenshots}/${name}-${size.width}-${colorScheme}.png`,
            fullPage: true,
          });
        }
      }
      await page.setViewportSize(viewport);
    },
  };
}
