import type * as PriceTable from '@pydantic/genai-prices';
import type { Usage } from '../apis/api.ts';
import type { Price, Provider } from '../config/config.ts';

const PER_TOKENS = 1_000_000;
const DATED = /-\d{4}-?\d\d-?\d\d$/;

export class Prices {
  readonly #table: typeof PriceTable;
  readonly #vendors = new Map<Provider, PriceTable.Provider | undefined>();

  constructor(table: typeof PriceTable) {
    this.#table = table;
  }

  /** US dollars for one answer. Undefined if the price is not known. */
  of(provider: Provider, model: string, usage: Usage, time: number): number | undefined {
    const own = provider.prices.get(model.toLowerCase());
    if (own) return atOwnPrice(own, usage);
    const found = this.#lookUp(provider, model, usage, time);
    // A model that is sold by the second or the character would come out as free.
    return found?.model_price.input_mtok === undefined ? undefined : found.total_price;
  }

  /** Whether the configuration or the table has this very name. The table also prices names that merely begin alike. */
  lists(provider: Provider, model: string, time: number): boolean {
    if (provider.prices.has(model.toLowerCase())) return true;
    const id = this.#lookUp(provider, model, { input: 0, output: 0 }, time)?.model.id;
    return id === model || id === model.replace(DATED, '');
  }

  #lookUp(provider: Provider, model: string, usage: Usage, time: number) {
    const providerId = this.#vendorOf(provider)?.id;
    if (!providerId) return undefined;
    const tokens = {
      input_tokens: usage.input,
      output_tokens: usage.output,
      cache_read_tokens: usage.cacheRead ?? 0,
      cache_write_tokens: usage.cacheWrite ?? 0,
    };
    const timestamp = providerId === 'deepseek' ? offPeakAtWeekends(time) : new Date(time);
    try {
      return this.#table.calcPrice(tokens, model, { providerId, timestamp });
    } catch {
      // Usage that contradicts itself, such as more cached tokens than tokens.
      return undefined;
    }
  }

  /** By address, or else by name, as behind a gateway. Never by model: one model has many sellers. */
  #vendorOf(provider: Provider): PriceTable.Provider | undefined {
    if (!this.#vendors.has(provider)) {
      const { findProvider } = this.#table;
      const vendor = findProvider({ providerApiUrl: provider.baseUrl }) ?? findProvider({ providerId: provider.name });
      this.#vendors.set(provider, vendor);
    }
    return this.#vendors.get(provider);
  }
}

function atOwnPrice(price: Price, { input, output, cacheRead = 0, cacheWrite = 0 }: Usage): number {
  const dollars =
    Math.max(0, input - cacheRead - cacheWrite) * price.input +
    cacheRead * (price['cache-read'] ?? price.input) +
    cacheWrite * (price['cache-write'] ?? price.input) +
    output * price.output;
  return dollars / PER_TOKENS;
}

/** DeepSeek's peak hours, all between 01:00 and 10:00 UTC, hold from Monday to Friday. The table has them every day. */
function offPeakAtWeekends(time: number): Date {
  const date = new Date(time);
  const isWeekend = date.getUTCDay() === 0 || date.getUTCDay() === 6;
  if (isWeekend && date.getUTCHours() >= 1 && date.getUTCHours() < 10) date.setUTCHours(12);
  return date;
}
