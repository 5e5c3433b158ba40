//! The sources of an answer that was made with web search.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// `None` for an answer that was made without `web`.
pub type Sources = Option<Rc<[Page]>>;

/// A page that an answer rests on.
#[derive(Clone, Debug, Deserialize, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", rename = "WebSource"))]
pub struct Page {
    /// Always `http` or `https`.
    pub url: String,
    /// The URL again, if the page has none.
    pub title: String,
}

impl Page {
    /// Every format calls the fields the same, but for Gemini's `uri`.
    pub fn read(json: &Value) -> Option<Self> {
        let url = json["url"].as_str().or(json["uri"].as_str())?;
        let is_web =
            |scheme: &str| url.get(..scheme.len()).is_some_and(|own| own.eq_ignore_ascii_case(scheme));
        let title = json["title"].as_str().filter(|title| !title.trim().is_empty()).unwrap_or(url);
        (is_web("https://") || is_web("http://")).then(|| Self { url: url.into(), title: title.into() })
    }
}
