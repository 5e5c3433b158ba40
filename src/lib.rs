//! The engine of the `praisonai` package.
//!
//! Dependencies run one way: binding → team → task → agent → model. Only `binding` knows Node.js;
//! everything else reaches JavaScript through [`host::Host`].

#![cfg_attr(feature = "fuzz", no_main, allow(dead_code, unused_imports))]

mod agent;
mod background;
#[cfg(not(feature = "fuzz"))]
pub mod binding;
mod condition;
mod error;
mod event;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../fuzz/targets.rs"]
mod fuzz;
mod host;
mod image;
mod limits;
mod model;
mod output;
mod rows;
mod sink;
mod store;
mod task;
mod team;
mod template;

// Requests are allocated on the JavaScript thread and freed on tokio's, which is slow in most libcs.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

/// Property tests run the same cases everywhere.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(7),
        failure_persistence: None,
        ..Default::default()
    }
}
