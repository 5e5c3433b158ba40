// An agent does a task, and answers as a tool, in a team of its own. Teams are built on agents, so the
// package's entry hands this layer the functions that it needs of them.
import type { RunReport, TaskOutput } from '../report/report';
import type { CallerOptions } from '../native/caller';
import type { Caller } from '../native/scope';
import type { Schema } from '../model/schema';
import type { RunOptions } from '../shared/run-options';

/** What `agent.execute()` takes. The team layer adds tasks. */
export interface Executable {
  prompt: string;
}

export type Ask<Answer = string> = (
  request: string,
  signal: AbortSignal | undefined,
  caller?: Caller,
) => Promise<Answer>;

interface TeamRunner {
  runAlone(
    task: object,
    agent: object | undefined,
    options?: RunOptions & CallerOptions,
  ): Promise<TaskOutput>;
  reportAsker(agent: object, description?: string, verbose?: boolean): Ask<RunReport>;
  generate(
    agent: object,
    prompt: string,
    schema: Schema,
    signal: AbortSignal | undefined,
    caller: Caller | undefined,
  ): Promise<unknown>;
  codeOf(agents: object[]): string;
}

export let teamRunner: TeamRunner;

export function setTeamRunner(runner: TeamRunner): void {
  teamRunner = runner;
}
