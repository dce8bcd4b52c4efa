// Prints its environment and a port, then waits for `GET /<exit code>`.
import { createServer } from 'node:http';

const server = createServer(({ url }, response) => response.end(() => process.exit(Number(url.slice(1)))));
server.listen(0, '127.0.0.1', () => console.log(JSON.stringify({ port: server.address().port, env: process.env })));
