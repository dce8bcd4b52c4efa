import { once } from 'node:events';
import { check, send } from './client.ts';
import { MB } from './machine.ts';

/** A Worker's isolate, through the DevTools protocol of workerd's inspector. */
export async function inspect({ url }, port) {
  const [{ id: isolate }] = JSON.parse((await send(`http://127.0.0.1:${port}/json`)).bytes);
  const socket = new WebSocket(`ws://127.0.0.1:${port}/${isolate}`);
  await once(socket, 'open');
  const waiting = [];
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    waiting[message.id]?.(message);
  };

  async function call(method) {
    const { result, error } = await new Promise((resolve) => {
      socket.send(JSON.stringify({ id: waiting.push(resolve) - 1, method }));
    });
    check(!error, `the inspector refused ${method}: ${error?.message}`);
    return result;
  }

  return {
    async collectGarbage() {
      let isDone = false;
      const collected = call('HeapProfiler.collectGarbage').finally(() => {
        isDone = true;
      });
      // workerd runs the collection only when a request next enters the isolate.
      while (!isDone) await send(url);
      await collected;
    },
    async usage() {
      const { usedSize, embedderHeapUsedSize, backingStorageSize } = await call('Runtime.getHeapUsage');
      return { heapMb: (usedSize + embedderHeapUsedSize) / MB, buffersMb: backingStorageSize / MB };
    },
    [Symbol.dispose]: () => socket.close(),
  };
}
