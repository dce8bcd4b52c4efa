import { spawn } from 'node:child_process';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { appendFileSync, existsSync, readFileSync } from 'node:fs';
import { parseEnv } from 'node:util';
import { OFFLINE_WRANGLER_ENV, WRANGLER } from './wrangler.ts';

const SECRETS = '.dev.vars';

function ensureAdminToken() {
  if (!existsSync(SECRETS) && existsSync('.env')) console.log(`From now on wrangler reads ${SECRETS}, and not .env.`);
  const saved = existsSync(SECRETS) ? new TextDecoder().decode(readFileSync(SECRETS)) : '';
  if (parseEnv(saved).ADMIN_TOKEN) return;
  const lineBreak = saved === '' || saved.endsWith('\n') ? '' : '\n';
  appendFileSync(SECRETS, `${lineBreak}ADMIN_TOKEN=${randomBytes(24).toString('hex')}\n`, { mode: 0o600 });
}

async function welcome(origin, args) {
  const about = await (await fetch(origin)).json();
  if (about.error) return `Reprise cannot serve: ${about.error.message}`;
  if (/^\s*\[+providers\b/m.test(readFileSync('wrangler.toml', 'utf8'))) {
    return 'wrangler.toml has a [providers.…] table, which is ignored. Write it as [vars.REPRISE.providers.…].';
  }
  const hasOwnToken = args.some((arg) => arg.includes('ADMIN_TOKEN:'));
  return [
    'Reprise is ready. Give your SDK one of these base URLs:',
    ...Object.entries(about.baseUrls).map(([name, url]) => `  ${name.padEnd(12)}${url}`),
    '',
    `The dashboard is at ${origin}/_admin/ and takes ${hasOwnToken ? 'your ADMIN_TOKEN' : `the ADMIN_TOKEN in ${SECRETS}`}. From a shell:`,
    ...(hasOwnToken ? [] : [`  export $(grep ^ADMIN_TOKEN= ${SECRETS})`]),
    `  curl -H "Authorization: Bearer $ADMIN_TOKEN" ${origin}/_admin/stats`,
  ].join('\n');
}

/** Runs `wrangler dev` with `args`, says how to use it once it is up, and resolves to its exit code. */
export async function runDevServer(args) {
  ensureAdminToken();
  const wrangler = spawn(process.execPath, [WRANGLER, 'dev', ...args], {
    env: { ...OFFLINE_WRANGLER_ENV, ...process.env },
    stdio: ['inherit', 'inherit', 'inherit', 'ipc'],
  });
  for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => wrangler.kill('SIGTERM'));

  // Only wrangler knows the port: it takes the next free one when 8787 is in use.
  wrangler.on('message', async (message) => {
    const { event, ip, port } = JSON.parse(message);
    if (event !== 'DEV_SERVER_READY') return;
    const origin = `http://${ip.includes(':') || ip === '0.0.0.0' ? 'localhost' : ip}:${port}`;
    console.log(`\n${await welcome(origin, args).catch((error) => `Could not read ${origin}/: ${error.message}`)}\n`);
  });
  const [code] = await once(wrangler, 'exit');
  return code ?? 1;
}
