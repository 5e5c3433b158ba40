//! The engine of the `praisonai` package.
//!
//! Each module uses only those before it: core, cascade, host, io, output, model, store, agent, task,
//! team, binding. Only `binding` knows Node.js; everything else reaches JavaScript through [`host::Host`].

// The layers of a request nest their futures deeply.
#![recursion_limit = "256"]
#![cfg_attr(feature = "fuzz", no_main, allow(dead_code, unused_imports))]

mod agent;
#[cfg(not(feature = "fuzz"))]
pub mod binding;
mod cascade;
mod core;
#[cfg(any(test, feature = "fuzz"))]
#[path = "../fuzz/targets.rs"]
mod fuzz;
mod host;
mod io;
mod model;
mod output;
mod store;
mod task;
mod team;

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
