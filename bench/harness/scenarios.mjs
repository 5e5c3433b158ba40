/** A scenario's module. Those named `worker-…` have a folder of their own. */
export const loadScenario = (name) => import(`../scenarios/${name.replace(/^worker-/, 'worker/')}.mjs`);
