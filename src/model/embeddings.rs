//! OpenAI's embeddings API, under the same rules for keys and URLs as a chat model.

use std::cell::Cell;

use bytes::Bytes;
use serde::Deserialize;
use serde_json::json;
use tokio::sync::OnceCell;

use super::endpoint::{self, Endpoint, Purpose};
use super::{Settings, failure, format, http, providers};
use crate::core::background;
use crate::core::error::Result;
use crate::core::usage::Usage;
use crate::host::Host;
use crate::model::limits::{Call, RateLimitSpec};

pub struct EmbeddingModel {
    name: String,
    settings: Settings,
    endpoint: OnceCell<Endpoint>,
    /// Of all its replies, unless one of them gave no count.
    pub tokens: Cell<Option<u64>>,
}

#[derive(Deserialize)]
struct EmbeddingsReply {
    data: Option<Vec<Embedding>>,
    usage: Option<serde_json::Value>,
    error: Option<serde::de::IgnoredAny>,
}

#[derive(Deserialize)]
struct Embedding {
    #[serde(default)]
    index: usize,
    embedding: Vec<f32>,
}

impl EmbeddingModel {
    pub fn new(name: String, settings: Settings) -> Result<Self> {
        endpoint::check(&settings)?;
        Ok(Self { name, settings, endpoint: OnceCell::new(), tokens: Cell::new(Some(0)) })
    }

    /// The name without its provider.
    pub fn bare_name(&self) -> &str {
        providers::split(&self.name).1
    }

    /// Makes one attempt, which waits out the rate limit.
    pub async fn embed(&self, host: &dyn Host, texts: &[String]) -> Result<Vec<Vec<f32>>> {
        let resolve = || Endpoint::resolve(host, Some(&self.name), &self.settings, Purpose::Embeddings);
        let endpoint = background::wait(self.endpoint.get_or_try_init(resolve)).await?;
        let body = Bytes::from(json!({ "model": endpoint.model, "input": texts }).to_string());
        let mut call = Call::new(endpoint.limiter.clone(), RateLimitSpec::default(), body.len(), None);
        let (mut ticket, told) = (call.turn().await?, Cell::new(false));
        let fetch = async |transport| background::spawn(http::fetch(transport, body.clone(), read)).await?;
        let (vectors, tokens) = loop {
            ticket = match endpoint.with_key(host, &fetch).await {
                Ok(reply) => break reply,
                Err(error) => call.wait_out(ticket, error, false, host, &told).await?,
            };
        };
        call.answered(ticket, Usage::default(), None);
        self.tokens.set(self.tokens.get().zip(tokens).map(|(before, more)| before.saturating_add(more)));
        Ok(vectors)
    }
}

fn read(body: &str) -> Result<(Vec<Vec<f32>>, Option<u64>)> {
    let reply: EmbeddingsReply = format::parse(body)?;
    if reply.error.is_some() {
        return Err(failure::from_body(None, body));
    }
    let mut items = reply.data.ok_or_else(|| format::unreadable(body))?;
    items.sort_by_key(|item| item.index);
    let tokens = reply.usage.and_then(|usage| usage["total_tokens"].as_u64());
    Ok((items.into_iter().map(|item| item.embedding).collect(), tokens))
}
