//! How a visit ended, as the driver needs to know it.

use crate::error::{Code, Error};
use crate::host::TaskStatus;
use crate::task::Output;

pub struct Outcome {
    pub status: TaskStatus,
    pub output: Option<Output>,
    /// Which of the task's routes to follow, if it has a result.
    pub route: usize,
    /// Its failure, or that of one of its items.
    pub trouble: Option<Trouble>,
}

impl Outcome {
    pub fn failed(error: Error) -> Self {
        Self {
            status: TaskStatus::without_result(&error),
            output: None,
            route: 0,
            trouble: Some(Trouble { error, item: None }),
        }
    }
}

pub struct Trouble {
    pub error: Error,
    pub item: Option<usize>,
}

impl Trouble {
    /// A handler's failure is the user's own doing, and a partner's is judged where it happened.
    /// Any other must not pass as an empty answer.
    pub fn rejects(&self) -> bool {
        !matches!(self.error.code, Code::HandlerFailed | Code::DependencyFailed)
    }
}
