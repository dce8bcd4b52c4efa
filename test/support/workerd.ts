// Bare workerd, with none of the layers that `wrangler dev` puts around a Worker. It runs any bundle.
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, dirname, extname, join, relative } from 'node:path';
import { parse } from 'smol-toml';
import { projectRoot } from './processes.ts';

/** Wrangler's own rules for the files that it leaves beside a bundle. */
const MODULE_TYPES = { '.js': 'esModule', '.html': 'text', '.txt': 'text', '.sql': 'text', '.bin': 'data' };

const quote = (text) => JSON.stringify(text);

/**
 * Writes a workerd configuration into `folder` and returns the command line that serves it, as `[program, ...args]`.
 * The compatibility date and flags are those of wrangler.toml. The Worker can reach loopback only.
 *
 * - `bundle`: the main module; the other modules in its folder are loaded too
 * - `vars`: text variables
 * - `durableObjects`: class names by binding name; their SQLite files are kept in `folder`
 */
export function workerdCommand({ bundle, folder, port, vars = {}, durableObjects = {} }) {
  const wrangler = parse(readFileSync(join(projectRoot, 'wrangler.toml'), 'utf8'));
  const storage = join(folder, 'durable-objects');
  mkdirSync(storage, { recursive: true });

  const names = new Set([basename(bundle), ...readdirSync(dirname(bundle))]);
  const modules = [...names]
    .filter((name) => extname(name) in MODULE_TYPES)
    .map((name) => {
      const path = relative(folder, join(dirname(bundle), name));
      return `(name = ${quote(name)}, ${MODULE_TYPES[extname(name)]} = embed ${quote(path)})`;
    });
  const bindings = [
    ...Object.entries(vars).map(([name, value]) => `(name = ${quote(name)}, text = ${quote(value)})`),
    ...Object.entries(durableObjects).map(
      ([name, className]) => `(name = ${quote(name)}, durableObjectNamespace = ${quote(className)})`,
    ),
  ];
  const namespaces = Object.values(durableObjects).map(
    (className) => `(className = ${quote(className)}, uniqueKey = ${quote(className)}, enableSql = true)`,
  );

  const path = join(folder, 'workerd.capnp');
  writeFileSync(
    path,
    `using Workerd = import "/workerd/workerd.capnp";
const config :Workerd.Config = (
  services = [
    (name = "main", worker = (
      modules = [${modules}],
      compatibilityDate = ${quote(wrangler.compatibility_date)},
      compatibilityFlags = ${quote(wrangler.compatibility_flags ?? [])},
      bindings = [${bindings}],
      durableObjectNamespaces = [${namespaces}],
      durableObjectStorage = (localDisk = "storage"),
    )),
    (name = "storage", disk = (path = ${quote(storage)}, writable = true)),
    (name = "internet", network = (allow = ["127.0.0.0/8"])),
  ],
  sockets = [(name = "http", address = "127.0.0.1:${port}", http = (), service = "main")],
);
`,
  );
  return [createRequire(import.meta.url)('workerd').default, 'serve', path];
}
