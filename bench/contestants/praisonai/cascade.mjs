import { Agent, Team } from '../../../dist/index.mjs';

/** The model is a function that looks the label up, so all the time is the engine's. */
export function sortRows(texts, labels, labelOf, cascade) {
  const generateText = ({ messages }) => ({
    text: JSON.stringify({ label: labelOf(messages.at(-1).content) }),
  });
  const outputSchema = { type: 'object', properties: { label: { enum: labels } }, required: ['label'] };
  return new Team({
    agents: [new Agent({ llm: { generateText }, verbose: false })],
    tasks: [{ name: 'sort', description: '{{item}}', loopOver: 'texts', outputSchema, cascade }],
    verbose: false,
  }).run({ texts });
}
