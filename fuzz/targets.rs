//! The fuzz targets. Each takes any bytes, and panics if a parser breaks one of its promises.
//!
//! They are modules of the engine, so that they reach its private parsers. `cargo test` runs each on its seeds.

#![allow(clippy::unwrap_used, clippy::panic)]

mod files;
mod rows;
mod text;
mod workbooks;

use crate::model;
use crate::output;

type Target = fn(&[u8]);

fn target(name: &str) -> Target {
    match name {
        "answers" => output::fuzz::answers,
        "arrays" => rows::arrays,
        "attachments" => files::attachments,
        "batches" => model::batch::fuzz::batches,
        "cells" => workbooks::cells,
        "conditions" => text::conditions,
        "damage" => workbooks::damage,
        "failures" => model::fuzz::failures,
        "globs" => files::globs,
        "passages" => text::passages,
        "replies" => model::fuzz::replies,
        "rows" => rows::rows,
        "schemas" => output::fuzz::schemas,
        "sheets" => workbooks::sheets,
        "streams" => model::fuzz::streams,
        "templates" => text::templates,
        _ => panic!("There is no fuzz target \"{name}\"."),
    }
}

/// A path for a file or a folder that a target makes and removes.
fn scratch(name: &str) -> std::path::PathBuf {
    std::env::temp_dir().join(format!("fuzz-{}-{name}", std::process::id()))
}

/// libFuzzer aborts at any panic. The engine catches those of some libraries and refuses the file, so a
/// library's panic fails an input only if it gets out, or ends as an internal error.
#[cfg(feature = "fuzz")]
fn let_libraries_unwind() {
    let abort = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| match panic.location() {
        Some(place) if std::path::Path::new(place.file()).is_relative() => abort(panic),
        _ => eprintln!("{panic}"),
    }));
}

#[cfg(feature = "fuzz")]
libfuzzer_sys::fuzz_target!(init: let_libraries_unwind(), |bytes: &[u8]| {
    static CHOSEN: std::sync::OnceLock<Target> = std::sync::OnceLock::new();
    CHOSEN.get_or_init(|| target(&std::env::var("FUZZ_TARGET").unwrap()))(bytes);
});

#[test]
fn every_target_passes_its_seeds() {
    let seeds: indexmap::IndexMap<String, Vec<String>> =
        serde_json::from_str(include_str!("seeds.json")).unwrap();
    for (name, seeds) in seeds {
        seeds.iter().for_each(|seed| target(&name)(seed.as_bytes()));
    }
}
