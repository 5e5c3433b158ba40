//! Turns texts into vectors, with a provider's model or the user's own function.

use base64::Engine as _;
use serde::Deserialize;

use super::database::failed;
use super::vectors::Vector;
use crate::agent::retry::Policy;
use crate::error::{Code, Error, Result};
use crate::host::{Callback, Host};
use crate::model::embeddings::EmbeddingModel;
use crate::model::{Llm, Settings};

const RETRY: Policy = Policy { attempts: 3, delay_ms: 0.0 };

#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct EmbedderSpec {
    model: Llm,
    settings: Settings,
}

pub enum Embedder {
    Named(Box<EmbeddingModel>),
    Own(Callback),
}

impl Embedder {
    pub fn new(spec: EmbedderSpec) -> Result<Self> {
        Ok(match spec.model {
            Llm::Named(name) => Self::Named(Box::new(EmbeddingModel::new(name, spec.settings)?)),
            Llm::Own(callback) => Self::Own(callback),
        })
    }

    /// Stored with each vector, since those of two models cannot be compared.
    pub fn name(&self) -> String {
        match self {
            Self::Named(model) => model.bare_name().to_owned(),
            Self::Own(_) => String::new(),
        }
    }

    /// One vector for each text.
    pub async fn embed(&self, host: &dyn Host, texts: Vec<String>) -> Result<Vec<Vector>> {
        let asked = texts.len();
        let vectors = match self {
            Self::Named(model) => with_retries(model, host, &texts).await?,
            Self::Own(callback) => {
                let answer = host.call(*callback, texts.into()).await;
                let packed: Vec<String> =
                    answer.into_json(Code::StoreFailed).map_err(|error| error.within("embeddingProvider"))?;
                packed.into_iter().map(unpack).collect::<Result<_>>()?
            }
        };
        if vectors.len() != asked {
            return Err(failed(format!("{asked} embeddings were asked for, but {} came.", vectors.len())));
        }
        vectors.into_iter().map(Vector::new).collect()
    }
}

/// The host gives a vector as the base64 of its 32-bit floats: writing them as decimals would take it long.
fn unpack(packed: String) -> Result<Vec<f32>> {
    let bytes = base64::engine::general_purpose::STANDARD.decode(packed).map_err(Error::internal)?;
    Ok(bytes.as_chunks().0.iter().copied().map(f32::from_ne_bytes).collect())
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
