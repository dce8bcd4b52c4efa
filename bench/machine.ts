// Cores, CPU time and memory, as Linux reports them.
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

export const MB = 1024 * 1024;

/** Something to install. It ends the run with one line. */
export class Missing extends Error {}

const SOURCES = {
  taskset: 'util-linux; the benchmark runs on Linux only',
  wrk: 'apt install wrk',
  nginx: 'apt install nginx-light libnginx-mod-http-js',
  varnishd: 'apt install varnish varnish-modules',
  k6: 'micromamba install -c conda-forge k6, or see https://k6.io',
};

export const missing = (program, what = program) => new Missing(`Install ${what} (${SOURCES[program]}).`);

export function need(program) {
  if (spawnSync(program, ['-h']).error) throw missing(program);
}

export const cores = { contender: 0, load: 0 };

/** Moves this process to the load core. Whatever it starts stays there, unless the command is `pinned`. */
export function takeCores() {
  need('taskset');
  const allowed = /Cpus_allowed_list:\s*(\S+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1].split(/[,-]/);
  if (allowed.length < 2) throw new Missing('The benchmark needs two cores.');
  // The ends of the list are the least likely to be two threads of one core.
  Object.assign(cores, { load: Number(allowed[0]), contender: Number(allowed.at(-1)) });
  execFileSync('taskset', ['--all-tasks', '--cpu-list', '--pid', `${cores.load}`, `${process.pid}`]);
}

/** Arguments for `launch` that keep a command, its threads and its children on the contender's core. */
export const pinned = (command) => ['taskset', ['--cpu-list', `${cores.contender}`, ...command]];

export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);

/** A thread or process can end between being listed and being read. */
function unlessGone(read) {
  try {
    return read();
  } catch (error) {
    if (error.code === 'ENOENT' || error.code === 'ESRCH') return 0;
    throw error;
  }
}

/** CPU time of all live threads. `schedstat` counts nanoseconds, where `stat` counts in steps of 10 ms. */
export function cpuMs(pids) {
  const ofThread = (path) => unlessGone(() => Number.parseInt(readFileSync(`${path}/schedstat`, 'utf8'), 10) / 1e6);
  const ofProcess = (tasks) => unlessGone(() => sum(readdirSync(tasks).map((id) => ofThread(`${tasks}/${id}`))));
  return sum(pids.map((pid) => ofProcess(`/proc/${pid}/task`)));
}

/** Time that a core has spent with nothing to do, in steps of 10 ms. */
export function idleMs(core) {
  const [, , , , idle, waiting] = new RegExp(`^cpu${core} .*`, 'm')
    .exec(readFileSync('/proc/stat', 'utf8'))[0]
    .split(' ');
  return (Number(idle) + Number(waiting)) * 10;
}

const statusMb = (field) => (pids) => {
  const read = (pid) => Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'utf8'))[1]);
  return sum(pids.map((pid) => unlessGone(() => read(pid)))) / 1024;
};

export const residentMb = statusMb('VmRSS');

/** The most that was resident since `resetPeak`. */
export const peakMb = statusMb('VmHWM');

export function resetPeak(pids) {
  for (const pid of pids) unlessGone(() => writeFileSync(`/proc/${pid}/clear_refs`, '5'));
}

/** Waits until processes have finished their background work, so that it is not charged to what comes next. */
export async function quiet(pids) {
  for (let tries = 0; tries < 200; tries++) {
    const before = cpuMs(pids);
    await sleep(50);
    if (cpuMs(pids) - before < 2.5) return;
  }
}
