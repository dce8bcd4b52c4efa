// A test suite for `reprise record` and `replay` to run: it asks the first N of a fixed list of prompts.
import { ask, repeat } from '../client.ts';
import { repeatedLabel } from '../prompts.ts';

const proxy = { base: `${process.env.REPRISE_URL}/openai` };
await repeat(Number(process.argv[2]), (index) => ask(proxy, repeatedLabel(index)), 16);
