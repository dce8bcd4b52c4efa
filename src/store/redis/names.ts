export const LOG_KEY = 'reprise:purges';
export const PURGE_CHANNEL = 'reprise:purges';
export const entryKey = (key: string) => `reprise:entry:${key}`;
/** On a cluster the ledger's keys need one slot. */
export const ledgerKey = (name: string, isCluster = false) => `reprise:${isCluster ? '{ledger}' : 'ledger'}:${name}`;
