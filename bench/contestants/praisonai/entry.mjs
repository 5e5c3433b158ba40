export const load = async () => (await import('../../../dist/index.mjs')).Team;
