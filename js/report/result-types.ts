// The type of a task's result, worked out from the options that it was written with. Nothing here exists at run time.
import type { SchemaOutput } from '../model/schema';
import type { TaskStatus } from '../generated/wire';

/** What the options hold under any of these keys. It includes `undefined` unless one is certainly set. */
type Option<O, Keys> = NonNullable<O[keyof O & Keys]> | (true extends SurelySet<O, Keys> ? never : undefined);
type SurelySet<O, Keys> = Keys extends keyof O ? (undefined extends O[Keys] ? false : true) : false;

/** `true`, `false`, or both if the type does not tell. */
type Has<O, Keys> = IsSet<Option<O, Keys>>;
type IsSet<Value> = Value extends undefined | false ? false : true;

type IsList<O> = Has<O, 'loopOver' | 'inputFile' | 'inputFiles' | 'groupBy'>;
type SchemaOf<O> =
  Option<O, 'outputPydantic' | 'outputSchema'> extends infer Own
    ? Own extends undefined
      ? Option<O, 'outputConfig'> extends infer Config
        ? Config extends undefined
          ? undefined
          : Option<Config, 'pydanticModel'>
        : never
      : Own
    : never;

/** The options of a `Task`, a plain object or a string in a team's list. */
type OptionsOf<Listed> = Listed extends string
  ? { description: string }
  : '~task' extends keyof Listed
    ? Listed extends { readonly '~task'?: TaskMark<infer O> }
      ? O
      : never
    : Listed;

/** The value of one answer, or of one run of a team. `Plain` is that of a task with neither schema nor team. */
type One<O, Plain, Inner = Option<O, 'team'>> = Inner extends undefined
  ? FromSchema<SchemaOf<O>, Plain>
  : '~team' extends keyof Inner
    ? Inner extends { readonly '~team'?: TeamMark<infer TeamOptions> }
      ? ByStep<TeamOptions>
      : never
    : Record<string, unknown>;
type FromSchema<S, Plain> = S extends undefined ? Plain : SchemaOutput<S>;

/** What a step adds to the `parsed` of its team. */
type StepValue<O, List = IsList<O>> = List extends true ? (One<O, string> | undefined)[] : One<O, string>;

type NameOf<O, Key = 'name'> = O extends unknown ? Literal<Option<O, Key>> : never;
type Literal<Name> = Name extends string ? ({} extends Record<Name, 1> ? never : Name) : never;

/** Whether later steps may go unreached because of this one. */
type Steers<O> = O extends unknown
  ? | Has<O, 'routing' | 'condition' | 'when' | 'nextTasks' | 'isStart' | 'onError'>
    | MayStop<Option<O, 'handler'>>
  : never;
type MayStop<Handler> = Handler extends (context: never) => infer Returned ? Stops<Awaited<Returned>> : false;
type Stops<Returned> = Returned extends string | number | bigint | boolean | null | void
  ? false
  : 'stopWorkflow' extends keyof Returned
    ? true
    : object extends Returned
      ? true
      : false;

type Waits = 'dependsOn' | 'context' | 'dependencies' | 'asyncExecution' | 'async';

/** The places of the steps that every run with a result has reached: all of them, the first, or none. */
type SurePlaces<TeamOptions, Tasks extends readonly unknown[]> = number extends Tasks['length']
  ? never
  : true extends Steers<OptionsOf<Tasks[number]>>
    ? true extends
        | MayHave<OptionsOf<Tasks[number]>, 'isStart'>
        | MayHave<OptionsOf<Tasks[0]>, 'onError' | Waits>
        | ('parallel' extends Option<TeamOptions, 'process'> ? true : false)
      ? never
      : '0'
    : keyof Tasks & `${number}`;
type MayHave<O, Keys> = O extends unknown ? Has<O, Keys> : never;

/** A name counts only if the step can have no other. */
type SureName<O, Name = NameOf<O>> = Name extends unknown
  ? [O] extends [{ name: Name }]
    ? Name
    : never
  : never;
type SureNames<Tasks, Places> = Places extends keyof Tasks ? SureName<OptionsOf<Tasks[Places]>> : never;
type Unnamed<O> = O extends unknown ? ([NameOf<O>] extends [never] ? true : false) : never;

type ByStep<TeamOptions> = TeamOptions extends { tasks: infer Tasks extends readonly unknown[] }
  ? Fields<OptionsOf<Tasks[number]>, SureNames<Tasks, SurePlaces<TeamOptions, Tasks>>>
  : Record<string, unknown>;
type Fields<Steps, Sure> = Flat<
  { [O in Steps as NameOf<O> & Sure & string]: StepValue<O> } & {
    [O in Steps as Exclude<NameOf<O>, Sure>]?: StepValue<O>;
  } & (true extends Unnamed<Steps> ? Record<string, unknown> : unknown)
>;
type Flat<T> = { [Key in keyof T]: T[Key] } & {};

/** An item that failed has no value, or if its work is a team, only that of some steps. */
type Unfinished<O> = (true extends Has<O, 'team'> ? Partial<One<O, unknown>> : One<O, unknown>) | undefined;

type Valued<Value, Status> = { status: Status; parsed: Value; readonly pydantic: Value };
type Done = 'completed' | 'degraded';
type WithSteps<O, Entry> = Has<O, 'team'> extends true ? { steps: Entry[] } : unknown;

type Single<O, Entry> = Entry & Valued<One<O, unknown>, Done> & WithSteps<O, Entry>;
type Loop<O, Entry, Keeps = Option<O, 'keepResults'>> = Keeps extends false
  ? Entry & Valued<undefined, Done> & { counts: Record<TaskStatus, number>; items?: undefined }
  : Omit<Entry, 'items'> &
      Valued<Unfinished<O>[], Done> & {
        items: (Single<O, Entry> | (Entry & Valued<Unfinished<O>, Exclude<TaskStatus, Done>>))[];
      };
type ResultFor<O, Entry, List = IsList<O>> = List extends true ? Loop<O, Entry> : Single<O, Entry>;

/** `Entry`, with the fields that this task's options give a type. */
export type Typed<Listed, Entry> = Listed extends string
  ? Entry
  : OptionsOf<Listed> extends infer O
    ? O extends unknown
      ? boolean extends IsList<O> & Has<O, 'team'>
        ? Entry
        : ResultFor<O, Entry>
      : never
    : never;

/**
 * Each task's type is an optional field under its own name. So one task can be assigned to a variable that began
 * with another, and yet a list of tasks is not taken for a list of its first.
 */
type Marks<Steps> = { [O in Steps as O extends unknown ? MarkOf<O> : never]?: Marked<O> } & { '~'?: never };
type MarkOf<O, Name = NameOf<O>, Text = NameOf<O, 'description'>> = [Name] extends [never]
  ? [Text] extends [never]
    ? ''
    : Text
  : Name;
type Marked<O> = unknown extends One<O, unknown> ? unknown : StepValue<O>;

/** Always empty. Its `-?` makes TypeScript compare two marks field by field, and not by their type arguments. */
type ByFields<O> = { [Key in keyof O & '~']-?: O[Key] };

/** How a `Task` carries the type of its options. */
export interface TaskMark<O> {
  marks: Marks<O>;
  byFields: ByFields<O>;
}

/** How a `Team` does. */
export interface TeamMark<O> {
  marks: Marks<O extends { tasks: readonly (infer Listed)[] } ? OptionsOf<Listed> : never>;
  byFields: ByFields<O>;
}

/** A parameter that is checked as `Checked`, misspelt options included, while `Written` is inferred from it. */
export type Inferring<Written, Checked> = Checked | ([Written] extends [never] ? Written : never);
