//! Calls to a provider's files and batches, with the client and key of one of its models.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{HeaderMap, HeaderValue};
use reqwest::{Method, Request};
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::core::error::{Code, Error, Result};
use crate::model::failure;
use crate::model::format::{decode, parse};
use crate::model::http::Transport;

const LONGEST_SILENCE: Duration = Duration::from_secs(120);
/// In bytes a second. A call has time to send its body at this speed.
const SLOWEST_UPLOAD: usize = 100_000;

pub struct Server(pub Arc<Transport>);

/// A path, and the pairs of a query. It is always on the model's own host, so the key goes to no other.
pub type Target<'a> = (&'a str, &'a [(&'a str, &'a str)]);

impl Server {
    pub fn path(&self) -> &str {
        self.0.url.path()
    }

    pub async fn get<T: DeserializeOwned>(&self, target: Target<'_>) -> Result<T> {
        parse(&self.download(target).await?)
    }

    pub async fn download(&self, target: Target<'_>) -> Result<String> {
        Ok(self.send(Method::GET, target, &[], Bytes::new()).await?.1)
    }

    pub async fn post<T: DeserializeOwned>(&self, path: &str, body: Bytes) -> Result<T> {
        parse(&self.send(Method::POST, (path, &[]), &[], body).await?.1)
    }

    pub async fn send(
        &self,
        method: Method,
        (path, query): Target<'_>,
        own_headers: &[(&'static str, &str)],
        body: Bytes,
    ) -> Result<(HeaderMap, String)> {
        let (mut url, mut headers) = (self.0.url.clone(), self.0.headers.clone());
        url.set_path(path);
        // A gateway may take its key in the query. `alt` is how Gemini is asked to stream.
        let kept = self.0.url.query_pairs().filter(|(name, _)| name != "alt");
        url.query_pairs_mut().clear().extend_pairs(kept).extend_pairs(query);
        if url.query() == Some("") {
            url.set_query(None);
        }
        for &(name, value) in own_headers {
            headers.insert(name, HeaderValue::from_str(value).map_err(Error::internal)?);
        }
        let head = || {
            let mut request = Request::new(method.clone(), url.clone());
            *request.headers_mut() = headers.clone();
            request
        };
        let to_upload = Duration::from_secs((body.len() / SLOWEST_UPLOAD) as u64);
        let mut response = within(LONGEST_SILENCE + to_upload, self.0.client.execute(head, body)).await?;
        let mut bytes = Vec::new();
        while let Some(chunk) = within(LONGEST_SILENCE, response.chunk()).await? {
            bytes.extend_from_slice(&chunk);
        }
        let (status, text) = (response.status(), decode(&bytes).into_owned());
        if !status.is_success() {
            return Err(failure::from_response(status.as_u16(), response.headers(), &text));
        }
        Ok((std::mem::take(response.headers_mut()), text))
    }
}

async fn within<T>(limit: Duration, read: impl Future<Output = reqwest::Result<T>>) -> Result<T> {
    let silent =
        |_| Error::new(Code::Timeout, format!("The batch API was silent for {} s.", limit.as_secs()));
    timeout(limit, read).await.map_err(silent)?.map_err(failure::from_transport)
}
