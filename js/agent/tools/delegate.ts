// An agent or a team in `tools`. The model gives it a prompt, and can set nothing else.
import { optionError } from '../../shared/errors';
import { throwFirstFailure, hasResult, type RunReport } from '../../report/report';
import { pausesForApproval, type ApproachOptions } from '../approach';
import { teamRunner, type Ask } from '../team-runner';
import type { Runnable } from './function';
import { DegradedAnswer, type Tool } from './tool';
import type { ToolsOptions } from './spec';

interface Agent {
  name: string;
  instructions: string;
  options: ToolsOptions & ApproachOptions;
}

interface Team {
  tasks: readonly { name: string; description: string }[];
  parts: { plan: { needsApproval: string | undefined; options: { process?: string } } };
  runUnlisted: Ask<RunReport>;
}

/** How much of an agent's instructions or a team's tasks the model is shown. */
const LONGEST_SUMMARY = 400;

/** It is asked as in a team, so the chats of its other users stay out of the answer. */
export function agentTool(owner: string, agent: Agent): Runnable {
  const { name, instructions, options } = agent;
  refuseApproval(
    owner,
    `agent "${name}"`,
    options.tools?.some((one) => (one as Tool).needsApproval) || pausesForApproval(options),
  );
  let ask: Ask<RunReport> | undefined;
  return promptTool(
    name,
    `Ask ${name}. Its instructions: ${summary(instructions)}`,
    async (prompt, signal) => {
      const report = await (ask ??= teamRunner.reportAsker(agent, undefined, false))(prompt, signal);
      return withFaults(report.outputs[0]!, report);
    },
  );
}

export function teamTool(owner: string, name: string, team: Team): Runnable {
  const { plan } = team.parts;
  refuseApproval(owner, 'a team', plan.needsApproval);
  const tasks = summary(team.tasks.map((task) => task.description || task.name).join('; '));
  return promptTool(name, `Ask a team. Its tasks: ${tasks}`, async (prompt, signal) => {
    const report = await team.runUnlisted(prompt, signal);
    if (report.status !== 'completed' && report.status !== 'stopped') throwFirstFailure(report);
    const text = plan.options.process === 'parallel' ? report.outputs.join('\n\n') : lastResult(report);
    return withFaults(text, report);
  });
}

/** A tool's fault comes last among those of a degraded entry. */
function withFaults(text: string, { tasks }: RunReport): string | DegradedAnswer {
  const faults = tasks.flatMap((entry) => (entry.status === 'degraded' ? entry.faults.slice(-1) : []));
  return faults.length > 0 ? new DegradedAnswer(text, [...new Set(faults)]) : text;
}

/** The report lists a loop's items one by one. */
function lastResult({ tasks }: RunReport): string {
  const results = tasks.filter(hasResult);
  const last = results.at(-1);
  if (last?.index === undefined) return last?.raw ?? '';
  return results
    .filter(({ name }) => name === last.name)
    .map(({ raw }) => raw)
    .join('\n\n');
}

function promptTool(name: string, description: string, ask: Ask<string | DegradedAnswer>): Runnable {
  const prompt = {
    type: 'string',
    description: 'The request, with all that it needs. Nothing else is passed on.',
  };
  return {
    name,
    description,
    parameters: { type: 'object', properties: { prompt }, required: ['prompt'], additionalProperties: false },
    execute(input, context) {
      if (typeof input.prompt !== 'string' || !input.prompt.trim())
        throw new TypeError('prompt must be text.');
      return ask(input.prompt, context?.signal);
    },
  };
}

function refuseApproval(owner: string, what: string, needsApproval: unknown): void {
  if (needsApproval)
    throw optionError(
      `${owner}: in tools, ${what} needs approval, and cannot pause there. Give the work to a task.`,
    );
}

function summary(text: string): string {
  return text.length > LONGEST_SUMMARY ? `${text.slice(0, LONGEST_SUMMARY)}…` : text;
}
