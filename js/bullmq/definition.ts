// A digest of all that makes a team do what it does. Workers share a run only if theirs are equal.
import { isObject } from '../json';
import { digest, kindOf } from '../resume/codec';
import { fingerprints } from '../resume/fingerprint';
import type { TaskReference } from '../task-options';
import type { Team } from '../team';
import { FORMAT } from './run-store';
import { TeamVariables } from './team-variables';

/** The fingerprints cover these, or they belong to one machine, or they change as they are used. */
const LEFT_OUT = new Set(
  `agent agents agentConfig manager llm tasks tools toolFunctions guardrail guardrails outputPydantic outputConfig
   memory knowledge config variables store verbose pretty traceContent`.split(/\s+/),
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
    return (
      plan.stepFor(value as TaskReference)?.name ??
      (kindOf(value) === 'Object' ? fields(value) : kindOf(value))
    );
  };
  const fields = (options: object, leftOut?: Set<string>): unknown =>
    Object.entries(options).flatMap(([key, value]) => (leftOut?.has(key) ? [] : [[key, outline(value)]]));
  const steps = plan.steps.map(({ name, task, agent }) => [
    name,
    task.description,
    fields(task.options, LEFT_OUT),
    agent?.options.rateLimit,
  ]);
  const { options } = plan;
  const whole = [
    FORMAT,
    name,
    plan.tasks.map((task) => task.name),
    steps,
    fingerprints(plan.steps, options),
    fields(options, LEFT_OUT),
    typeof options.llm === 'string' && options.llm,
    variables.outline(),
  ];
  return Buffer.from(digest(whole), 'base64').toString('hex');
}
