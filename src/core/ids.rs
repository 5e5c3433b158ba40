//! The numbers by which the engine and the host refer to things. Each is its own type, so none passes for another.

use serde::{Deserialize, Serialize};

macro_rules! id {
    ($(#[$doc:meta])* $name:ident($number:ty)) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, Deserialize, Eq, Hash, Ord, PartialEq, PartialOrd, Serialize)]
        #[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
        pub struct $name(pub $number);

        impl<T> std::ops::Index<$name> for Vec<T> {
            type Output = T;

            fn index(&self, id: $name) -> &T {
                &self[id.0 as usize]
            }
        }

        impl<T> std::ops::IndexMut<$name> for Vec<T> {
            fn index_mut(&mut self, id: $name) -> &mut T {
                &mut self[id.0 as usize]
            }
        }
    };
}

id! {
    /// A task, by its position in its team's plan. The steps of inner teams follow.
    TaskId(usize)
}
id! {
    /// One time that a run reaches a task. Events and stored runs call it a `visit`.
    TaskRunId(usize)
}

impl TaskRunId {
    /// Each run of an inner team numbers its task runs within a block of this size. `js/team/inner-run.ts` knows it.
    pub const BLOCK: usize = 1 << 24;
    /// The blocks before this one are the outermost run's.
    const FIRST_INNER_BLOCK: usize = 256;

    /// For the inner run before which `earlier` others have begun.
    pub fn first_of_inner_run(earlier: usize) -> Self {
        Self((Self::FIRST_INNER_BLOCK + earlier) * Self::BLOCK)
    }

    /// Whether it is in the run of an inner team.
    pub fn is_step(self) -> bool {
        self >= Self::first_of_inner_run(0)
    }
}

id! {
    /// A request to the host that awaits an answer, within a run.
    CallId(u32)
}
id! {
    /// Pairs the start of a model request or a tool call with its end, within a run.
    SpanId(u32)
}
