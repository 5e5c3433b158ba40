// Runs the support desk on one email: node examples/answer-email.mjs

import { chooseModel } from './recorded.mjs';
import { email, supportDesk } from './support-desk.mjs';

const team = supportDesk(chooseModel('support-desk'));
console.log(`\nemail\n  ${email}`);

const report = await team.run({ email });

for (const { name, agent, raw, parsed, error } of report.tasks) {
  const text = error ? `Failed: ${error.message}` : parsed ? JSON.stringify(parsed) : raw;
  console.log(`\n${name} (${agent ?? 'handler'})\n${text.replace(/^(?=.)/gm, '  ')}`);
  if (error) break;
}
console.log(`\nRun ${report.status}.`);
if (report.status === 'failed') process.exitCode = 1;
