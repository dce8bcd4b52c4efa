/** Where the settings in use came from. */
export interface ConfigSource {
  /** The kind of file that this host reads. */
  file: 'wrangler.toml' | 'reprise.toml';
  /** The file that was read. Absent if none was. */
  path?: string;
  isVariable?: boolean;
}
