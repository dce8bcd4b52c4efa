import { execFileSync } from 'node:child_process';
import { chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished } from 'vitest';
import { ADMIN_TOKEN } from '../support/hosts.ts';

/** The system's Chromium, or the browser that CHROMIUM names. */
export function launchChromium() {
  const executablePath = process.env.CHROMIUM ?? execFileSync('which', ['chromium'], { encoding: 'utf8' }).trim();
  return chromium.launch({ executablePath });
}

/**
 * Gives a function that opens the dashboard in a new tab. A test fails if its page throws, breaks its security
 * policy, raises an alert, asks another origin for anything or puts the token in a URL.
 */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    browser = await launchChromium();
  });
  afterAll(() => browser.close());

  return async (host, { path = `/_admin/#token=${ADMIN_TOKEN}`, ...options } = {}) => {
    const page = await browser.newPage(options);
    const problems = [];
    page.setDefaultTimeout(15_000);
    page.on('pageerror', (error) => problems.push(error.message));
    page.on('dialog', (dialog) => problems.push(`alert ${dialog.message()}`));
    page.on('console', (message) => {
      if (message.type() === 'error' && !message.text().startsWith('Failed to load')) problems.push(message.text());
    });
    page.on('response', (response) => response.status() === 404 && problems.push(response.url()));
    page.on('request', (request) => {
      const [url] = request.url().split('#');
      if (!url.startsWith(`${host.url}/`) || url.includes(ADMIN_TOKEN)) problems.push(url);
    });
    onTestFinished(async () => {
      await page.close();
      expect(problems).toEqual([]);
    });
    await page.goto(host.url + path);
    return page;
  };
}

export const expectText = (page, selector) => expect.poll(() => page.locator(selector).innerText());
