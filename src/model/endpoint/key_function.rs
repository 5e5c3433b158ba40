//! A key that the user's function gives. It is shared by many requests, and renewed when it is old or refused.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::{Endpoint, key_header};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::host::{Callback, Host};
use crate::model::http::Transport;

const LIFETIME: Duration = Duration::from_secs(300);

pub struct KeyFunction {
    callback: Callback<(), String>,
    /// Locked while the function runs, so that the requests that wait for it share one call.
    latest: Mutex<Option<(Arc<str>, Instant)>>,
}

impl KeyFunction {
    pub fn new(callback: Callback<(), String>) -> Self {
        Self { callback, latest: Mutex::default() }
    }

    /// Of the requests that were `refused` one key, only the first asks for another.
    async fn key(&self, host: &dyn Host, refused: Option<&Arc<str>>) -> Result<Arc<str>> {
        let mut latest = background::wait(self.latest.lock()).await;
        if let Some((key, given_at)) = &*latest
            && given_at.elapsed() < LIFETIME
            && !refused.is_some_and(|refused| Arc::ptr_eq(refused, key))
        {
            return Ok(key.clone());
        }
        let key = host.call_at_once(self.callback, ()).await.into_json(Code::MissingApiKey);
        let key: Arc<str> = key.map_err(|error| error.within("The apiKey function failed"))?.trim().into();
        if key.is_empty() {
            return Err(Error::new(Code::MissingApiKey, "The apiKey function gave an empty key."));
        }
        *latest = Some((key.clone(), Instant::now()));
        Ok(key)
    }
}

impl Endpoint {
    /// Does `exchange` with the current key, and once more if that is refused and its function has a new one.
    pub async fn with_key<T>(
        &self,
        host: &dyn Host,
        exchange: impl AsyncFn(Arc<Transport>) -> Result<T>,
    ) -> Result<T> {
        let Some(function) = &self.key_function else { return exchange(self.transport.clone()).await };
        Box::pin(async {
            let key = function.key(host, None).await?;
            match exchange(self.transport_with(&key)?).await {
                Err(error) if error.status == Some(401) => match function.key(host, Some(&key)).await? {
                    new if new == key => Err(error),
                    new => exchange(self.transport_with(&new)?).await,
                },
                outcome => outcome,
            }
        })
        .await
    }

    fn transport_with(&self, key: &str) -> Result<Arc<Transport>> {
        let mut transport = Transport::clone(&self.transport);
        let (name, value) = key_header(self.provider, self.format, key)?;
        // One of the user's own headers wins, as it does over any key.
        transport.headers.entry(name).or_insert(value);
        transport.secrets.push(key.into());
        Ok(Arc::new(transport))
    }
}
