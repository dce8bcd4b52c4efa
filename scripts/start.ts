// `npm start`: the Worker on its embedded store.
import { runDevServer } from './dev-server.ts';

process.exitCode = await runDevServer(process.argv.slice(2));
