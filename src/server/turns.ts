let turn: Promise<void> | undefined;

/** One promise for all who wait, so that they go on in step with each other. */
export function nextTurn(): Promise<void> {
  turn ??= new Promise((resolve) =>
    setImmediate(() => {
      turn = undefined;
      resolve();
    }),
  );
  return turn;
}

/** A longer body is best used at once, while it is still in the processor's cache. */
const SHORT_BYTES = 8192;

export const beginsAtOnce = (request: Request) => Number(request.headers.get('content-length')) > SHORT_BYTES;

const GROUP_SIZE = 128;

/** The groups of requests that wait to begin, oldest first. */
const groups: { size: number; start: PromiseWithResolvers<void> }[] = [];

function startGroup(): void {
  groups.shift()?.start.resolve();
  if (groups.length > 0) setImmediate(startGroup);
}

function joinGroup(): Promise<void> {
  let group = groups.at(-1);
  if (!group || group.size === GROUP_SIZE) {
    group = { size: 0, start: Promise.withResolvers() };
    if (groups.push(group) === 1) setImmediate(startGroup);
  }
  group.size++;
  return group.start.promise;
}

/**
 * Begins short requests in groups, one group to a turn of the event loop. An idle server loses microseconds by it. On a
 * busy one, each step runs for many requests in a row and stays in the processor's cache, and a miss, which needs
 * several turns, does not wait in each for every new request.
 */
export const inStep =
  (answer: (request: Request) => Response | Promise<Response>) =>
  (request: Request): Response | Promise<Response> =>
    beginsAtOnce(request) ? answer(request) : joinGroup().then(() => answer(request));
