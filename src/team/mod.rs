//! A team: the checked plan, the scheduler, and the driver that does what the scheduler says.

mod driver;
mod failures;
mod graph;
mod plan;
mod pool;
mod scheduler;
mod sequence;
mod visits;

pub use self::driver::run;
pub use self::plan::Plan;
