/** An owner token begins with its instance's id. An instance may take over its own lease: flights keep order there. */
export const INSTANCE_ID_LENGTH = 8;
export const sameInstance = (a: string, b: string) => a.slice(0, INSTANCE_ID_LENGTH) === b.slice(0, INSTANCE_ID_LENGTH);

/** Gives one instance's owner tokens. Its id is drawn on first use, since workerd allows no randomness at start-up. */
export function ownerTokens(): () => string {
  let instanceId: string | undefined;
  let count = 0;
  return () => {
    instanceId ??= crypto.randomUUID().slice(0, INSTANCE_ID_LENGTH);
    return `${instanceId}-${(count++).toString(36)}`;
  };
}
