import * as z from 'zod/mini';

// Building blocks for schemas. Each message is the fix; `mistake.ts` puts the key and the value in front of it.

export const table = <Shape extends z.core.$ZodShape>(shape: Shape) =>
  z.strictObject(shape, {
    error: (issue) =>
      issue.code === 'unrecognized_keys'
        ? `Use one of: ${Object.keys(shape).join(', ')}`
        : `Use a table or object with: ${Object.keys(shape).join(', ')}`,
  });
export const text = (fix: string, isValid: (value: string) => boolean) =>
  z.string(fix).check(z.trim(), z.refine(isValid, fix));
export const positive = (fix: string) => z.number(fix).check(z.positive(fix));
export const listOf = <Item extends z.ZodMiniType>(item: Item, example: string) =>
  z.array(item, `Use a list, such as ${example}`);
export const flag = z.boolean('Use true or false, without quotes');
