// A digest of all that makes a team do what it does. Workers share a run only if theirs are equal.
import { Agent } from '../agent/agent';
import { isObject, kindOf } from '../shared/json';
import { digest } from '../team/resume/codec';
import { fingerprints } from '../team/resume/fingerprint';
import type { TaskReference } from '../team/task';
import { Team } from '../team/team';
import { FORMAT, VERSION } from './run-store';
import { TeamVariables } from './team-variables';

/**
 * Every other option counts, on a team, a task, an agent or a tool. These are covered by the fingerprints,
 * or are secrets, or may differ between machines.
 */
const LEFT_OUT = new Set(
  `llm fallback parameters outputPydantic outputConfig outputSchema apiKey headers
   tasks variables memory config db sessionId store verbose pretty traceContent`.split(/\s+/),
);

export function definitionOf(
  name: string,
  team: Team,
  variables: TeamVariables = new TeamVariables(team),
): string {
  const { plan } = team.parts;
  const outline = (value: unknown): unknown => {
    if (Array.isArray(value)) return value.map(outline);
    if (!isObject(value)) return value;
    if (value instanceof Agent) return fields(value.options);
    if (value instanceof Team) return [fields(value.parts.plan.options), new TeamVariables(value).outline()];
    // A knowledge base changes as it is used.
    if (typeof value.search === 'function') return String(value.search);
    return (
      plan.stepFor(value as TaskReference)?.name ??
      (kindOf(value) === 'Object' ? fields(value) : kindOf(value))
    );
  };
  const fields = (options: object): unknown =>
    Object.entries(options).flatMap(([key, value]) => (LEFT_OUT.has(key) ? [] : [[key, outline(value)]]));
  const steps = plan.steps.map(({ name, task }) => [name, task.description, fields(task.options)]);
  const models = plan.steps.map(({ teamOptions: { llm } }) => typeof llm === 'string' && llm);
  const { options } = plan;
  const whole = [
    FORMAT,
    VERSION,
    name,
    plan.tasks.map((task) => task.name),
    steps,
    fingerprints(plan.steps),
    fields(options),
    models,
    variables.outline(),
  ];
  return Buffer.from(digest(whole), 'base64').toString('hex');
}
