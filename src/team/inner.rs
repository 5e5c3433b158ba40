//! One run of a team that is a task's work, and what it comes to.

use std::rc::Rc;

use futures::FutureExt;
use futures::future::LocalBoxFuture;

use super::driver::Driver;
use super::missing::FailedTasks;
use super::plan::Plan;
use crate::task::{Output, Run, Runnable, Task, TeamEnd};

impl Runnable for Plan {
    fn tasks(&self) -> &[Task] {
        &self.tasks
    }

    fn run(self: Rc<Self>, run: Run) -> LocalBoxFuture<'static, TeamEnd> {
        async move {
            let failed_tasks = FailedTasks::default();
            let mut driver = Driver::new(&self, &run, &failed_tasks);
            driver.drive().await;
            let order = driver.scheduler.report_order();
            let failure = driver.failure(&order);
            let last_result = |task: &Task| {
                let is_result = |&&task_run: &&_| {
                    driver.task_of(task_run).id == task.id && driver.scheduler.has_result(task_run)
                };
                driver.output_of(*order.iter().rfind(is_result)?)
            };
            // A failed row keeps what it got. In any other, a result from before a failure would pass as the latest.
            let result = |task: &Task| {
                let kept = failure.as_ref().and_then(|_| last_result(task));
                kept.or_else(|| Some(driver.latest_result(task.id)?.1))
            };
            let fields = object_of(self.tasks.iter().filter_map(|task| Some((task, result(task)?)))).into();
            let last = order.iter().rev().find_map(|&task_run| {
                driver.output_of(task_run).and_then(|_| result(driver.task_of(task_run)))
            });
            let raw = last.map_or_else(Rc::default, Output::shared_text);
            TeamEnd { outcome: failure.map_or(Ok(raw), Err), fields, order }
        }
        .boxed_local()
    }
}

/// As JSON text, so that an answer keeps every digit.
pub(super) fn object_of<'a>(results: impl Iterator<Item = (&'a Task, &'a Output)>) -> String {
    let members = results.map(|(task, output)| quoted(&task.own_name) + ":" + &value_of(task, output));
    format!("{{{}}}", members.collect::<Vec<_>>().join(","))
}

fn value_of(task: &Task, output: &Output) -> String {
    match output {
        Output::Items(items) => {
            let of_item = |index| items.item(index).map_or("null".into(), |item| value_of(task, &item));
            format!("[{}]", (0..items.outputs.len()).map(of_item).collect::<Vec<_>>().join(","))
        }
        Output::File(filed) => quoted(&filed.target.given),
        Output::Team(_, fields) => fields.to_string(),
        // A `reduce` of no results.
        Output::Text(json) if json.is_empty() && task.reduce().is_some() => "null".into(),
        Output::Text(json) if task.expects().schema.is_some() => json.to_string(),
        Output::Text(text) => quoted(text),
    }
}

fn quoted(text: &str) -> String {
    // Text always has a JSON form.
    serde_json::to_string(text).unwrap_or_default()
}
