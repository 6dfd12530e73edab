// Chromium for `browser.rs`: each line of input calls one method of a Playwright locator, or
// of the page if it names no element.

import { createRequire } from 'node:module';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';

const [modules, executablePath, url, locale, patience] = process.argv.slice(2);
const { chromium } = createRequire(join(modules, 'any.js'))('playwright-core');

const PATIENCE_MS = Number(patience);
const browser = await chromium.launch({ executablePath, timeout: PATIENCE_MS });
const context = await browser.newContext({
  locale,
  permissions: ['clipboard-read', 'clipboard-write'],
  viewport: { width: 1180, height: 860 },
  reducedMotion: 'reduce',
});
context.setDefaultTimeout(PATIENCE_MS);
/** The first of these fails the next call. */
const uncaught = [];
context.on('weberror', (event) => uncaught.push(event.error()));
const confirmations = [];
context.on('dialog', (dialog) => {
  confirmations.push(dialog.message());
  void dialog.accept();
});
// On a machine with nothing but loopback, the UI would stay "Disconnected".
await context.addInitScript("Object.defineProperty(navigator, 'onLine', { get: () => true })");
if (process.env.WEB_SCREENSHOTS) {
  // DSH's own menu of languages would close what is to be shown, so our script lends its service.
  await context.route(/client\.js/, async (route) => {
    const response = await route.fetch();
    const lent = '$&; window.dshLocale = ctx.locale';
    const body = (await response.text()).replace('ctx.effect(joinDocument)', lent);
    await route.fulfill({ response, body });
  });
}
async function openTab() {
  const tab = await context.newPage();
  if (process.env.WEB_LATENCY_MS) {
    const devtools = await context.newCDPSession(tab);
    await devtools.send('Network.enable');
    await devtools.send('Network.emulateNetworkConditions', {
      latency: Number(process.env.WEB_LATENCY_MS),
      offline: false,
      downloadThroughput: -1,
      uploadThroughput: -1,
    });
  }
  await tab.goto(url);
  return tab;
}
let page = await openTab();
let otherTab;

/** What Playwright has no method for. */
const HELPERS = {
  confirmations: () => confirmations,
  async switchTab() {
    [page, otherTab] = [otherTab ?? (await openTab()), page];
    await page.bringToFront();
  },
  async unfoldTools() {
    const rows = page.getByRole('button', {
      expanded: false,
      name: /^(Read|Edit|Write|Ran|Called|Bash|Search(?! sessions)|Tool|notes: |Subagent: )/,
    });
    await rows.first().waitFor();
    for (let left = 30; left > 0 && (await rows.count()) > 0; left--)
      await rows.first().press('Enter');
  },
  async showsWhole(locator) {
    const shows = (element) =>
      new Promise((tell) => {
        const { IntersectionObserver } = element.ownerDocument.defaultView;
        new IntersectionObserver(([seen]) => tell(seen.intersectionRatio > 0.95)).observe(element);
      });
    const deadline = Date.now() + PATIENCE_MS;
    while (!(await locator.evaluate(shows))) {
      if (Date.now() > deadline) throw new Error('It is cut off, or scrolled away.');
    }
  },
};

for await (const line of createInterface({ input: process.stdin })) {
  const { selector, method, args } = JSON.parse(line);
  if (process.env.WEB_LAG_MS) await setTimeout(Number(process.env.WEB_LAG_MS));
  try {
    const target = selector ? page.locator(selector) : page;
    const result = await (method in HELPERS ? HELPERS[method](target) : target[method](...args));
    if (uncaught.length > 0) throw new Error(`The page threw: ${uncaught[0].stack}`);
    console.log(JSON.stringify(Buffer.isBuffer(result) || method === 'reload' ? {} : { result }));
  } catch (error) {
    console.log(
      JSON.stringify({ error: `${error.message}\n${await page.locator('body').ariaSnapshot()}` }),
    );
  }
}
await browser.close();
