//! Memory and knowledge: what is looked up for a prompt, and what is written back.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::core::error::{Code, Result};
use crate::host::{Callback, Done, Host};

const MOST_RECALLED: usize = 5;

/// The stores of one task or agent.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct Recall {
    search_memory: Option<Callback<RecallQuery, Vec<String>>>,
    add_memory: Option<Callback<NewMemory, Done>>,
    fail_on_memory_error: Option<bool>,
    /// Short enough to go into every prompt whole.
    facts: Vec<String>,
    search_knowledge: Vec<Callback<RecallQuery, Vec<String>>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct RecallQuery {
    query: String,
    limit: usize,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct NewMemory {
    content: String,
    role: String,
    #[cfg_attr(test, ts(type = "Record<string, unknown>"))]
    metadata: Value,
}

#[derive(Default)]
pub struct Recalled {
    pub memory: Vec<String>,
    pub knowledge: Vec<String>,
}

impl Recall {
    /// How many pieces of what it recalls as knowledge are the same for every query. They come first.
    pub fn fixed(&self) -> usize {
        self.facts.len()
    }

    pub fn searches_knowledge(&self) -> bool {
        !self.search_knowledge.is_empty()
    }

    pub async fn look_up(&self, host: &dyn Host, query: &str) -> Result<Recalled> {
        let search = async |store, code| {
            host.call(store, RecallQuery { query: query.into(), limit: MOST_RECALLED }).await.into_json(code)
        };
        let mut recalled = Recalled { memory: Vec::new(), knowledge: self.facts.clone() };
        if let Some(memory) = self.search_memory {
            recalled.memory =
                self.tolerate(host, "Recall from memory failed", search(memory, Code::MemoryFailed).await)?;
        }
        // An answer made without the knowledge would look just like one made with it.
        for &base in &self.search_knowledge {
            let found = search(base, Code::KnowledgeFailed).await;
            recalled.knowledge.extend(found.map_err(|error| error.within("The knowledge search failed"))?);
        }
        Ok(recalled)
    }

    pub async fn remember(&self, host: &dyn Host, content: &str, role: &str, metadata: Value) -> Result<()> {
        let Some(memory) = self.add_memory.filter(|_| !content.is_empty()) else { return Ok(()) };
        let answer =
            host.call(memory, NewMemory { content: content.into(), role: role.into(), metadata }).await;
        self.tolerate(host, "Writing to memory failed", answer.into_json(Code::MemoryFailed).map(drop))
    }

    fn tolerate<T: Default>(&self, host: &dyn Host, what: &str, outcome: Result<T>) -> Result<T> {
        match outcome.map_err(|error| error.within(what)) {
            Err(error) if self.fail_on_memory_error != Some(true) => {
                host.warn(error.message);
                Ok(T::default())
            }
            outcome => outcome,
        }
    }
}

impl Recalled {
    pub fn add_to(&self, prompt: &mut String) {
        self.add_memory_to(prompt);
        self.add_knowledge_to(prompt);
    }

    pub fn add_memory_to(&self, prompt: &mut String) {
        add_section(prompt, &["Memory"], &self.memory.join("\n\n"));
    }

    pub fn add_knowledge_to(&self, prompt: &mut String) {
        add_section(prompt, &["Knowledge"], &self.knowledge.join("\n\n"));
    }
}

/// Appends `text` under a label, unless there is none.
pub fn add_section(prompt: &mut String, label: &[&str], text: &str) {
    if !text.is_empty() {
        add_label(prompt, label);
        prompt.push_str(text);
    }
}

pub fn add_label(prompt: &mut String, label: &[&str]) {
    if !prompt.is_empty() {
        prompt.push_str("\n\n");
    }
    prompt.extend(label.iter().copied().chain([":\n"]));
}
