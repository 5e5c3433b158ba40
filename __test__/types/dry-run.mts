import { Team, type DryRunReport, type RunReport } from 'praisonai';

const team = new Team({ tasks: [{ loopOver: 'list', outputFile: 'out.csv', keepResults: false, limit: 5 }] });

export const dry: DryRunReport = await team.run(undefined, { dryRun: true });
export const real: RunReport = await team.run(undefined, { runId: 'r' });
// @ts-expect-error A dry run has no outputs.
void dry.outputs;
// @ts-expect-error Only `run()` can do one.
await team.start(undefined, { dryRun: true });
