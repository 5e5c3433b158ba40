import { Agent, Team, type RunReport } from 'praisonai';
import { submit } from 'praisonai/bullmq';
import { scriptedModel } from 'praisonai/testing';
import { z } from 'zod';

const advert = z.object({ line: z.string(), price: z.number() });
const team = new Team({
  agents: [new Agent({ instructions: 'You write short product copy.' })],
  tasks: [
    { name: 'lookup', handler: () => ({ variables: { product: 'lamp', price: 59 } }) },
    { name: 'advert', description: 'Sell a {{product}} at {{price}}.', outputPydantic: advert },
  ],
  verbose: false,
});
void team.run().then((report: RunReport) => console.log(JSON.stringify(report.tasks[1]?.parsed)));

/** Never called. Each line would pass if its entry's types were lost. */
export function mistakes(): void {
  // @ts-expect-error Not a list of tasks.
  new Team({ tasks: 1 });
  // @ts-expect-error Not a script.
  scriptedModel(1);
  // @ts-expect-error There is no connection.
  void submit('team', {}, {});
}
