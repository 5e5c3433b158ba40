//! How a task run ended, as the driver needs to know it.

use std::rc::Rc;

use super::missing::FlawedItems;
use crate::core::error::{Code, Error};
use crate::host::TaskStatus;
use crate::task::{Output, Task};

pub struct Outcome {
    pub status: TaskStatus,
    pub output: Option<Output>,
    /// Which of the task's routes to follow, if it has a result.
    pub route: usize,
    /// Its failure, or that of one of its items.
    pub trouble: Option<TaskFailure>,
    /// Of a loop that has a result all the same.
    pub flawed_items: Option<Rc<FlawedItems>>,
    /// It is a loop that stopped short of its items' results, which no option makes acceptable.
    pub broke_off: bool,
}

impl Outcome {
    pub fn new(status: TaskStatus, output: Option<Output>, route: usize) -> Self {
        Self { status, output, route, trouble: None, flawed_items: None, broke_off: false }
    }

    pub fn failed(error: Error) -> Self {
        let status = TaskStatus::without_result(&error);
        Self { trouble: Some(TaskFailure { error, item: None }), ..Self::new(status, None, 0) }
    }
}

pub struct TaskFailure {
    pub error: Error,
    pub item: Option<usize>,
}

impl TaskFailure {
    /// A handler's failure is the user's own doing, and a partner's is judged where it happened. Any
    /// other must not pass as an empty answer, nor may a model's task that lacked what its prompt needs.
    pub fn rejects(&self, task: &Task) -> bool {
        match self.error.code {
            Code::HandlerFailed => false,
            Code::DependencyFailed => task.asks_a_model() && self.item.is_none(),
            _ => true,
        }
    }
}
