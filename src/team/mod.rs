//! A team: the checked plan, the scheduler, and the driver that does what the scheduler says.

mod batch;
mod diagram;
mod driver;
mod dry_run;
mod edges;
mod failures;
mod focus;
mod graph;
mod inner;
mod job;
mod looping;
mod missing;
mod outcome;
mod plan;
mod references;
mod routing;
mod scheduler;
mod sequence;
mod task_runs;
#[cfg(test)]
mod tests;

pub use self::diagram::to_mermaid;
pub use self::driver::run;
pub use self::dry_run::dry_run;
pub use self::job::work;
pub use self::plan::Plan;
