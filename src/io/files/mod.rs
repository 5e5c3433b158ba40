//! Whole files as the items of a loop. All of this blocks.

mod glob;

use std::borrow::Cow;
use std::fs::File;

use serde::{Deserialize, Serialize};

pub use self::glob::{Glob, escape, matches};
use super::rows::read_text;
use super::sink::{Checksum, Target};
use crate::core::error::{Code, Error, Result, excerpt};
use crate::core::key::Key;

pub const FIELDS: [&str; 3] = ["path", "name", "content"];

/// What a loop needs of each file besides its path.
#[derive(Clone)]
pub struct Needs {
    pub content: bool,
    pub encoding: Option<String>,
    pub digest: bool,
}

#[derive(Clone, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct MatchedFile {
    path: String,
    content: Option<String>,
    /// Of its bytes, so that a stored result is not used for an edited file.
    pub digest: Option<Key>,
    /// Why it could not be read.
    #[serde(skip)]
    #[cfg_attr(test, ts(skip))]
    pub fault: Option<Error>,
}

impl MatchedFile {
    /// Also gives what the user should know of how it was read.
    pub fn read(path: String, needs: &Needs) -> (Self, Option<String>) {
        let mut file = Self { path, content: None, digest: None, fault: None };
        let notice = file.fill(needs).map_err(|error| file.fault = Some(error));
        (file, notice.ok().flatten())
    }

    fn fill(&mut self, needs: &Needs) -> Result<Option<String>> {
        let (path, mut notice) = (&self.path, None);
        let unreadable = |error| {
            Error::new(Code::BadFile, format!("File \"{}\": It cannot be read: {error}.", excerpt(path)))
        };
        if needs.content {
            let (text, guess) = read_text(path, needs.encoding.as_deref())?;
            (self.content, notice) = (Some(text), guess);
        }
        if needs.digest {
            self.digest = Some(Checksum::of_file(&Target::new(path.clone())).map_err(unreadable)?);
        } else if !needs.content {
            File::open(path).map_err(unreadable)?;
        }
        Ok(notice)
    }

    fn name(&self) -> &str {
        self.path.rsplit('/').next().unwrap_or_default()
    }

    /// The handler's `item`.
    pub fn json(&self) -> String {
        serde_json::json!({ "path": self.path, "name": self.name() }).to_string()
    }

    /// One of [`FIELDS`], or with no name the whole item.
    pub fn field(&self, name: &str) -> Option<Cow<'_, str>> {
        match name {
            "" => Some(self.json().into()),
            "path" => Some(self.path.as_str().into()),
            "name" => Some(self.name().into()),
            "content" => self.content.as_deref().map(Into::into),
            _ => None,
        }
    }
}
