// The standard load for k6, which checks every reply.
import { check } from 'k6';
import { scenario } from 'k6/execution';
import http from 'k6/http';

const { url, headers, template, load, seconds } = JSON.parse(__ENV.GIVEN);

export const options = {
  vus: load.connections,
  duration: `${seconds}s`,
  summaryTrendStats: ['med', 'p(99)'],
  systemTags: [],
};

export default function () {
  const sent = scenario.iterationInTest;
  const isNew = sent % load.newEvery === 0;
  const id = `k${String(sent).padStart(15, '0')}`;
  const label = isNew ? id : String(Math.floor(Math.random() * load.repeated)).padStart(16, '0');
  check(http.post(url, template.replace(/@+/, label).replace(/#+/, id), { headers }), {
    'status 200': (reply) => reply.status === 200,
    'X-Cache-Status': (reply) => reply.headers['X-Cache-Status'] === (isNew ? 'MISS' : 'HIT'),
    'its own answer': (reply) => reply.body?.includes(`Question ${label}`),
  });
}

export const handleSummary = (summary) => ({ stdout: JSON.stringify(summary) });
