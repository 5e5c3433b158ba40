import { Agent } from 'praisonai';
import { recordedModel, scriptedModel } from 'praisonai/testing';

const scripted = scriptedModel([
  'hi',
  { when: /x/, reply: ({ messages }) => `${messages.length}`, times: 2 },
]);
new Agent({ llm: scripted });
new Agent({ llm: recordedModel('answers.json', { mode: 'auto', llm: 'gpt-4o-mini' }) });
// @ts-expect-error There is no such mode.
recordedModel('answers.json', { mode: 'live' });
