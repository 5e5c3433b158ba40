//! Waits for capacity on the flex tier. Its lack is neither a rate limit nor a failure, so it slows no other
//! request and spends no attempt.

use std::time::{Duration, Instant};

use super::{Layer, ModelCall};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::model::limits::NOTABLE_WAIT;

const DEFAULT_MAX_WAIT_MS: f64 = 3_600_000.0;
const FIRST_PAUSE: Duration = Duration::from_millis(500);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub struct Flex<Next>(pub Next);

impl<Next: Layer> Layer for Flex<Next> {
    type Output = Next::Output;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Self::Output> {
        let (began, mut longest) = (Instant::now(), FIRST_PAUSE);
        loop {
            let error = match self.0.send(call).await {
                Err(error)
                    if call.request.model.is_flex() && lacks_capacity(&error) && !call.streamed.get() =>
                {
                    error
                }
                outcome => return outcome,
            };
            let pause = longest.mul_f64((1.0 + fastrand::f64()) / 2.0).max(error.wait.unwrap_or_default());
            let waited = (began.elapsed() + pause).as_secs_f64();
            let most = call.rate_limit.max_wait_ms.unwrap_or(DEFAULT_MAX_WAIT_MS);
            if waited * 1e3 > most {
                let message = format!(
                    "{error} The flex tier had no capacity within rateLimit.maxWait ({most} ms). Raise it, or leave serviceTier unset."
                );
                return Err(Error { code: Code::RateLimited, message, waited_out: true, ..error });
            }
            if waited > NOTABLE_WAIT && !call.ctx.told_of_rate_limit.replace(true) {
                call.ctx.host.warn(format!("{error} Waiting for the flex tier to have capacity."));
            }
            background::sleep(pause).await?;
            longest = (longest * 2).min(LONGEST_PAUSE);
        }
    }
}

/// Gemini says so with a 503, Groq with a 498, and OpenAI with a 429 that is not its rate limit's.
fn lacks_capacity(error: &Error) -> bool {
    let said = error.fields.as_ref().map(|said| format!("{} {}", said.code, said.message).to_lowercase());
    let signs = ["resource unavailable", "resource_unavailable", "sufficient resources", "capacity"];
    matches!(error.status, Some(498 | 503))
        || error.code == Code::RateLimited
            && said.is_some_and(|said| signs.iter().any(|sign| said.contains(sign)))
}
