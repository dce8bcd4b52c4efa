/** The one function that the Worker takes from workerd's Node compatibility layer. */
declare module 'node:zlib' {
  export function crc32(data: string | Uint8Array, seed?: number): number;
}
