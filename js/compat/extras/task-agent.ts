import { Agent } from '../../agent/agent';
import type { Prompt } from '../../agent/prompt';
import { checkArgument, name } from '../../shared/options';
import { TodoItem, TodoList, type PlanProgress } from './plan';

/** An agent with a to-do list, which the model is shown in each `chat()`. Only your code changes the list. */
export class TaskAgent extends Agent {
  readonly todos: TodoList = new TodoList();

  addTask(content: string, priority?: TodoItem['priority']): TodoItem {
    const item = new TodoItem({ content, priority });
    this.todos.add(item);
    return item;
  }

  /** Completes the open task that is exactly `words`, or else the first that holds them. Says whether there was one. */
  completeTask(words: string): boolean {
    checkArgument(`Agent "${this.name}": completeTask()`, 'the text', words, name);
    const open = this.todos.items.filter(({ status }) => status !== 'completed');
    const item =
      open.find(({ content }) => content === words) ??
      open.find(({ content }) => content.toLowerCase().includes(words.toLowerCase()));
    item?.complete();
    return item !== undefined;
  }

  getPendingTasks(): TodoItem[] {
    return this.todos.getPending();
  }

  getProgress(): PlanProgress {
    return this.todos.getProgress();
  }

  override chat(prompt: Prompt, options?: Parameters<Agent['chat']>[1]): Promise<string> {
    const list = this.todos.items.map(({ content, priority, status }) => ({ content, priority, status }));
    const messages = Array.isArray(prompt) ? prompt : [{ role: 'user', content: prompt }];
    return super.chat(
      [{ role: 'system', content: `The to-do list: ${JSON.stringify(list)}` }, ...messages],
      options,
    );
  }
}
