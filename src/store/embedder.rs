//! Turns texts into vectors, with a provider's model or the user's own function.

use std::cell::Cell;

use base64::Engine as _;
use serde::{Deserialize, Serialize};

use super::database::failed;
use super::vectors::Vector;
use crate::core::error::{Code, Error, Result};
use crate::core::retry::Policy;
use crate::host::{Callback, Host};
use crate::model::Settings;
use crate::model::embeddings::EmbeddingModel;

const RETRY: Policy = Policy { attempts: 3, delay_ms: 0.0 };
/// The bytes of text in one request. Mistral takes 16,384 tokens, and few texts have under two bytes a token.
const LARGEST_BATCH: usize = 32_000;
/// The most texts that OpenAI takes in one request.
const MOST_TEXTS: usize = 2048;

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct EmbedderSpec {
    model: EmbedderChoice,
    settings: Settings,
}

#[derive(Deserialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
enum EmbedderChoice {
    Named(String),
    /// Gives each vector as base64.
    Own(Callback<Vec<String>, Vec<String>>),
}

pub enum Embedder {
    /// With the most texts that its server is known to take at once.
    Named(Box<EmbeddingModel>, Cell<usize>),
    Own(Callback<Vec<String>, Vec<String>>),
}

/// A vector for each text, as its model gave it.
#[derive(Serialize)]
pub struct Embeddings {
    vectors: Vec<Vec<f32>>,
    tokens: Option<u64>,
}

impl Embedder {
    pub fn new(spec: EmbedderSpec) -> Result<Self> {
        Ok(match spec.model {
            EmbedderChoice::Named(name) => {
                Self::Named(Box::new(EmbeddingModel::new(name, spec.settings)?), usize::MAX.into())
            }
            EmbedderChoice::Own(callback) => Self::Own(callback),
        })
    }

    /// Stored with each vector, since those of two models cannot be compared.
    pub fn name(&self) -> String {
        match self {
            Self::Named(model, _) => model.bare_name().to_owned(),
            Self::Own(_) => String::new(),
        }
    }

    /// The vectors of as many of the first texts as one request takes, and of one at least. The caller
    /// stores them before it asks for more, so that a failure loses none that were paid for.
    pub async fn embed(&self, host: &dyn Host, texts: Vec<String>) -> Result<Vec<Vector>> {
        self.embed_first(host, texts).await?.into_iter().map(Vector::new).collect()
    }

    /// For the user's own use, in as many requests as it takes.
    pub async fn embed_all(&self, host: &dyn Host, texts: &[String]) -> Result<Embeddings> {
        let mut vectors = Vec::with_capacity(texts.len());
        while vectors.len() < texts.len() {
            let next = texts[vectors.len()..].iter().take(MOST_TEXTS).cloned().collect();
            vectors.extend(self.embed_first(host, next).await?);
        }
        let tokens = if let Self::Named(model, _) = self { model.tokens.get() } else { None };
        Ok(Embeddings { vectors, tokens })
    }

    async fn embed_first(&self, host: &dyn Host, mut texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        let mut bytes = 0;
        let fitting = texts.iter().take_while(|text| {
            bytes += text.len();
            bytes <= LARGEST_BATCH
        });
        texts.truncate(fitting.count().max(1));
        let vectors = match self {
            Self::Named(model, most) => halve_until_taken(model, most, host, &mut texts).await?,
            Self::Own(callback) => {
                let answer = host.call(*callback, texts.clone()).await;
                let packed =
                    answer.into_json(Code::StoreFailed).map_err(|error| error.within("embeddingProvider"))?;
                packed.into_iter().map(unpack).collect::<Result<_>>()?
            }
        };
        let asked = texts.len();
        if vectors.len() != asked {
            return Err(failed(format!("{asked} embeddings were asked for, but {} came.", vectors.len())));
        }
        Ok(vectors)
    }
}

/// The host gives a vector as the base64 of its 32-bit floats: writing them as decimals would take it long.
fn unpack(packed: String) -> Result<Vec<f32>> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(packed).map_err(Error::internal)?;
    Ok(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect())
}

/// Servers limit a batch by its texts or its tokens, each in its own words. Leaves the embedded ones in `texts`.
async fn halve_until_taken(
    model: &EmbeddingModel,
    most: &Cell<usize>,
    host: &dyn Host,
    texts: &mut Vec<String>,
) -> Result<Vec<Vec<f32>>> {
    loop {
        texts.truncate(most.get());
        match with_retries(model, host, texts).await {
            Err(error) if matches!(error.code, Code::BadRequest | Code::ContextTooLong) => {
                if texts.len() <= 1 {
                    // The size of the batch was not at fault.
                    most.set(usize::MAX);
                    return Err(error);
                }
                most.set(texts.len().div_ceil(2));
            }
            outcome => return outcome,
        }
    }
}

async fn with_retries(model: &EmbeddingModel, host: &dyn Host, texts: &[String]) -> Result<Vec<Vec<f32>>> {
    let mut attempts = 0;
    loop {
        attempts += 1;
        match model.embed(host, texts).await {
            Err(error) if error.code.is_transport() => RETRY.pause(attempts, error).await?,
            outcome => return outcome,
        }
    }
}
