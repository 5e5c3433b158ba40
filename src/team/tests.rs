//! Whole runs against a scripted host. Each test gives a team and the exact transcript of its run.

use std::rc::Rc;

use serde_json::{Value, from_value, json};

use super::Plan;
use crate::agent::{Member, RunContext};
use crate::host::scripted::ScriptedHost;
use crate::task::with_steps;

/// The team has one agent, whose model is a callback and whose tool is callback 9.
fn play_with(mut team: Value, input: Value, transcript: &str) {
    let tool = json!({ "name": "add", "description": "", "parameters": {}, "approval": false, "run": 9 });
    let agent = json!({
        "agent": { "name": "Ann", "instructions": "Help." },
        "llm": 0, "settings": { "stream": false }, "tools": [tool], "handoffs": [],
    });
    let agent = Member::new(from_value(agent).unwrap(), Vec::new()).unwrap();
    team["listed"] = (0..team["tasks"].as_array().unwrap().len()).collect();
    let plan = Plan::new(from_value(team).unwrap(), [Rc::new(agent)]).unwrap();
    let host = Rc::new(ScriptedHost::new(
        with_steps(&plan.tasks).iter().map(|task| task.name.clone()).collect(),
        transcript,
    ));
    let run = super::run(plan.into(), RunContext::new(host.clone()), from_value(input).unwrap());
    let end = json!(tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(run).unwrap());
    host.assert_played(format!("run {}, requests: {}", end["status"], end["usage"]["requests"]));
}

fn play(team: Value, transcript: &str) {
    play_with(team, json!({}), transcript);
}

/// A task whose description is "Do" and its name.
fn task(name: &str, mut work: Value, mut options: Value) -> Value {
    work["description"] = format!("Do {name}").into();
    (options["name"], options["work"]) = (name.into(), work);
    options
}

fn handler(name: &str, options: Value) -> Value {
    task(name, json!({}), options)
}

/// The callbacks are numbered in the order that is due. The last answer is that of the completion hooks.
#[test]
fn a_task_goes_through_the_pipeline_in_order() {
    let recall = json!({ "searchMemory": 1, "searchKnowledge": [2], "addMemory": 5 });
    let work = json!({
        "agent": 0, "startHooks": true, "completeHooks": true, "recall": recall,
        "guardrails": { "input": [3], "output": [4] },
    });
    play(
        json!({ "tasks": [handler("a", json!({})), task("b", work, json!({}))] }),
        r#"
        handler a: Do a => A
        Completed a: A
        {"type":"starting","task":1} => null
        callback 1: {"query":"Do b","limit":5} => ["seen"]
        callback 2: {"query":"Do b","limit":5} => ["known"]
        callback 3: {"text":"Do b\n\nResult of \"a\":\nA\n\nMemory:\nseen\n\nKnowledge:\nknown","only":null} => {"changed":"Safe"}
        model: Safe => {"reply":{"text":"B","calls":[],"usage":{}}}
        callback 4: {"text":"B","only":null} => "passed"
        callback 5: {"content":"B","role":"assistant","metadata":{"task":"b"}} => null
        Completed b: B => null
        run "completed", requests: 1
        "#,
    );
}

#[test]
fn a_failure_fails_its_dependants_unless_they_do_without_it() {
    let tasks = [
        handler("a", json!({ "onError": "continue" })),
        handler("b", json!({ "dependsOn": ["a"], "onError": "continue" })),
        handler("c", json!({ "dependsOn": ["a"], "skipOnFailure": true })),
    ];
    play(
        json!({ "tasks": tasks }),
        r#"
        handler a: Do a => throw down
        Failed a: HandlerFailed
        warning
        Failed b: DependencyFailed
        handler c: Do c => C
        Degraded c: C
        run "completed", requests: 0
        "#,
    );
}

#[test]
fn a_decision_goes_round_a_cycle_and_then_takes_one_route() {
    let table = json!([["again", ["draft"]], ["good", ["send"]], ["bad", ["drop"]]]);
    let tasks = [
        handler("draft", json!({ "isStart": true, "rerun": true, "edges": { "nextTasks": ["judge"] } })),
        handler("judge", json!({ "rerun": true, "edges": { "table": table } })),
        handler("send", json!({})),
        handler("drop", json!({})),
    ];
    play(
        json!({ "tasks": tasks, "process": "workflow" }),
        r#"
        handler draft: Do draft => one
        Completed draft: one
        handler judge: Do judge | Result of "draft": one | Answer with exactly one of: again, good, bad => again
        {"type":"accepted","call":2,"visit":1}
        Completed judge: again
        handler draft: Do draft | Result of "judge": again => two
        Completed draft: two
        handler judge: Do judge | Result of "draft": two | Answer with exactly one of: again, good, bad => good
        {"type":"accepted","call":7,"visit":3}
        Completed judge: good
        handler send: Do send | Result of "judge": good => sent
        Completed send: sent
        run "completed", requests: 0
        "#,
    );
}

#[test]
fn a_second_loop_over_a_list_pairs_each_item_with_its_own_result() {
    let work = json!({ "looping": { "loopOver": "list", "concurrency": 1 } });
    play(
        json!({ "tasks": [task("a", work.clone(), json!({})), task("b", work, json!({}))] }),
        r#"
        {"type":"openList","visit":0,"variable":"list","paths":[""],"optional":[],"otherwise":null} => {"length":2,"id":0,"absent":[]}
        {"type":"items","visit":0,"from":0,"items":512,"bytes":1048576} => [["x"],["y"]]
        handler a[0]: Do a | Item: x => X
        Completed a[0]: X
        handler a[1]: Do a | Item: y => Y
        Completed a[1]: Y
        Completed a:
        {"type":"openList","visit":1,"variable":"list","paths":[""],"optional":[],"otherwise":null} => {"length":2,"id":0,"absent":[]}
        {"type":"items","visit":1,"from":0,"items":512,"bytes":1048576} => [["x"],["y"]]
        handler b[0]: Do b | Item: x | Result of "a": X => X2
        Completed b[0]: X2
        handler b[1]: Do b | Item: y | Result of "a": Y => Y2
        Completed b[1]: Y2
        Completed b:
        run "completed", requests: 0
        "#,
    );
}

#[test]
fn a_model_is_given_the_result_of_the_tool_that_it_called() {
    play(
        json!({ "tasks": [task("a", json!({ "agent": 0 }), json!({}))] }),
        r#"
        model: Do a => {"reply":{"text":"","calls":[{"id":"1","name":"add","arguments":"{}"}],"usage":{}}}
        callback 9: "{}" => "7"
        model: [{"id":"1","name":"add","text":"7","failed":false}] => {"reply":{"text":"7","calls":[],"usage":{}}}
        Completed a: 7
        run "completed", requests: 2
        "#,
    );
}

#[test]
fn a_result_that_is_thrown_or_blocked_is_tried_again() {
    let work = json!({ "attempts": 3, "guardrails": { "input": [], "output": [1] } });
    play(
        json!({ "tasks": [task("a", work, json!({}))] }),
        r#"
        handler a: Do a => throw down
        handler a: Do a => rude
        callback 1: {"text":"rude","only":null} => {"blocked":"manners"}
        handler a: Do a => kind
        callback 1: {"text":"kind","only":null} => {"changed":"kinder"}
        {"type":"accepted","call":3,"visit":0}
        Completed a: kinder
        run "completed", requests: 0
        "#,
    );
}

#[test]
fn no_request_is_made_past_the_budget() {
    let tasks = ["a", "b"].map(|name| task(name, json!({ "agent": 0 }), json!({})));
    play(
        json!({ "tasks": tasks, "budget": { "requests": 1, "prices": {} } }),
        r#"
        model: Do a => {"reply":{"text":"A","calls":[],"usage":{}}}
        Completed a: A
        Skipped b: BudgetExceeded
        run "budget_exceeded", requests: 1
        "#,
    );
}

#[test]
fn a_cancelled_run_starts_nothing_more_and_resumes_where_it_was() {
    let folder = std::env::temp_dir().join(format!("praisonai-resume-{}", std::process::id()));
    let input = json!({ "resume": { "runId": "r", "path": folder.join("runs.db"), "decisions": {} } });
    let team = json!({ "tasks": [task("a", json!({ "agent": 0 }), json!({})), handler("b", json!({})), handler("c", json!({}))] });
    play_with(
        team.clone(),
        input.clone(),
        r#"
        model: Do a => {"reply":{"text":"A","calls":[],"usage":{}}}
        Completed a: A
        handler b: Do b | Result of "a": A => cancel
        Cancelled b:
        run "cancelled", requests: 1
        "#,
    );
    play_with(
        team,
        input,
        r#"
        Completed a (resumed): A
        handler b: Do b | Result of "a": A => B
        Completed b: B
        handler c: Do c | Result of "b": B => C
        Completed c: C
        run "completed", requests: 0
        "#,
    );
    std::fs::remove_dir_all(folder).unwrap();
}
