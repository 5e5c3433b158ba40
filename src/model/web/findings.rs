//! What a model's searches turned up.

use std::rc::Rc;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::error::{Code, Error, excerpt};
use crate::core::page::Page;

#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Findings {
    cited: Vec<Page>,
    found: Vec<Page>,
    /// The provider stopped a long turn, and goes on when it is sent that turn back.
    pub is_paused: bool,
    #[serde(skip)]
    pub(in crate::model) billed: u64,
    #[serde(skip)]
    pub(in crate::model) has_searched: bool,
    /// The provider's word for why a search failed.
    #[serde(skip)]
    pub(in crate::model) error_code: Option<String>,
}

fn add_new(pages: &mut Vec<Page>, more: impl IntoIterator<Item = Page>) {
    for page in more {
        match pages.iter_mut().find(|known| known.url == page.url) {
            Some(known) if known.title == known.url => *known = page,
            Some(_) => {}
            None => pages.push(page),
        }
    }
}

impl Findings {
    pub(in crate::model) fn cite(&mut self, page: &Value) {
        add_new(&mut self.cited, Page::read(page));
    }

    /// `results` is a list of pages.
    pub fn add_results(&mut self, results: &Value) {
        add_new(&mut self.found, results.as_array().into_iter().flatten().filter_map(Page::read));
    }

    pub fn add(&mut self, other: &Self) {
        add_new(&mut self.cited, other.cited.iter().cloned());
        add_new(&mut self.found, other.found.iter().cloned());
    }

    /// The `earlier` ones, and then the pages that were cited. An answer in JSON cites none, and gets those that were found.
    pub fn sources(&self, earlier: &[Page], most: Option<u32>) -> Rc<[Page]> {
        let mut pages = earlier.to_vec();
        add_new(&mut pages, if self.cited.is_empty() { &self.found } else { &self.cited }.iter().cloned());
        pages.into_iter().take(most.map_or(usize::MAX, |most| most as usize)).collect()
    }

    /// A model answers from memory when its searches fail, and the server still gives status 200.
    pub(super) fn failure(&self) -> Option<Error> {
        // That limit is our own `maxResults`.
        let code =
            self.error_code.as_deref().filter(|code| !self.has_searched && *code != "max_uses_exceeded")?;
        let is_models_fault = matches!(code, "query_too_long" | "invalid_tool_input" | "request_too_large");
        Some(Error::new(
            if is_models_fault { Code::InvalidOutput } else { Code::ServerError },
            format!(
                "The provider's web search failed ({}), so the answer rests on no search.",
                excerpt(code)
            ),
        ))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn sources_are_web_pages_each_once_and_cited_ones_win() {
        let mut findings = Findings::default();
        findings.add_results(&json!([
            { "url": "https://a" }, { "url": "javascript:x" }, { "uri": "http://b" }, 7, { "url": "https://a", "title": "A" },
        ]));
        let found = json!([{ "url": "https://a", "title": "A" }, { "url": "http://b", "title": "http://b" }]);
        assert_eq!(json!(findings.sources(&[], None)), found);
        assert_eq!(findings.sources(&[], Some(1)).len(), 1);
        findings.cite(&found[1]);
        assert_eq!(json!(findings.sources(&[], None)), json!([found[1]]));
    }
}
