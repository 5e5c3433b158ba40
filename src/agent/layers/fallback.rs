//! Gives a request to another model when its own is down, out of credit or limited for too long.
//!
//! The agent loop counts each model's attempts, and says here when they are used up.

use std::cell::{Cell, OnceCell, RefCell};
use std::rc::Rc;
use std::time::{Duration, Instant};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::{Layer, ModelCall};
use crate::agent::Member;
use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::Host;
use crate::model::limits::RateLimitSpec;
use crate::model::{Llm, Model, ModelRequest, Request, Settings, Turn};

/// For how long a model that failed is passed over. It doubles each time that the model is tried in vain.
const FIRST_REST: Duration = Duration::from_secs(2);
const LONGEST_REST: Duration = Duration::from_secs(60);
/// How long a rate limit is waited for while another model could answer, unless `maxWait` says otherwise.
const MAX_WAIT_MS: f64 = 60_000.0;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", optional_fields))]
pub struct FallbackSpec {
    /// What the report calls it.
    name: String,
    pub llm: Llm,
    /// Only those that it has of its own.
    pub settings: Settings,
    rate_limit: Option<RateLimitSpec>,
}

/// A member's `fallback` option, and what is known of its models.
#[derive(Default)]
pub struct Fallbacks {
    specs: Rc<[FallbackSpec]>,
    /// The member's own model, and then those of `specs`.
    chain: OnceCell<Vec<Candidate>>,
}

struct Candidate {
    model: Rc<Model>,
    /// Set while it is taken to be unavailable: when it may be tried again, and the length of that rest.
    rest: Cell<Option<(Instant, Duration)>>,
}

impl Fallbacks {
    pub fn new(specs: Vec<FallbackSpec>) -> Result<Self> {
        specs.iter().try_for_each(|spec| spec.settings.check().map_err(|error| spec.blame(error)))?;
        Ok(Self { specs: specs.into(), chain: OnceCell::new() })
    }
}

/// A copy is for a member with another model or other settings, so it makes a chain of its own.
impl Clone for Fallbacks {
    fn clone(&self) -> Self {
        Self { specs: self.specs.clone(), chain: OnceCell::new() }
    }
}

impl FallbackSpec {
    pub fn identity(&self) -> Key {
        let name = if let Llm::Named(name) = &self.llm { name } else { "" };
        self.settings.identity().with([name])
    }

    fn blame(&self, error: Error) -> Error {
        error.within(format_args!("Fallback \"{}\"", self.name))
    }
}

impl Member {
    fn chain(&self) -> &[Candidate] {
        self.fallback.chain.get_or_init(|| {
            let stand_in = |spec: &FallbackSpec| Rc::new(self.model.stand_in(&spec.llm, &spec.settings));
            let models = [self.model.clone()].into_iter().chain(self.fallback.specs.iter().map(stand_in));
            models.map(|model| Candidate { model, rest: Cell::new(None) }).collect()
        })
    }

    /// Its own, and then its fallbacks.
    pub fn all_models(&self) -> impl Iterator<Item = &Model> {
        self.chain().iter().map(|candidate| &*candidate.model)
    }
}

/// Which model is writing one answer. It keeps to that model through the tool rounds, unless it fails.
pub struct Failover<'a> {
    member: &'a Member,
    /// A position in the chain. It is chosen only once a request has to be sent.
    current: Cell<Option<usize>>,
    failures: RefCell<Vec<(usize, Error)>>,
    /// The turns of the current fallback in its provider's form, by their texts. They are kept out of the
    /// conversation, which is stored and which other models are sent.
    raw_turns: RefCell<Vec<(Rc<str>, Rc<RawValue>)>>,
}

impl<'a> Failover<'a> {
    /// `None` if there is no fallback. One that lacks its key fails now, and not only in an outage.
    pub async fn new(member: &'a Member, host: &dyn Host) -> Result<Option<Box<Self>>> {
        if member.fallback.specs.is_empty() {
            return Ok(None);
        }
        for (spec, model) in member.fallback.specs.iter().zip(member.all_models().skip(1)) {
            model.connect(host).await.map_err(|error| spec.blame(error))?;
        }
        let (current, failures, raw_turns) = Default::default();
        Ok(Some(Box::new(Self { member, current, failures, raw_turns })))
    }

    /// The positions of the models that have not failed this answer.
    fn left(&self) -> impl Iterator<Item = usize> {
        (0..self.member.chain().len())
            .filter(|at| self.failures.borrow().iter().all(|(failed, _)| failed != at))
    }

    fn has_another(&self) -> bool {
        self.left().nth(1).is_some()
    }

    /// The first model that is not resting, or else the first.
    fn choose(&self) -> usize {
        let (chain, now) = (self.member.chain(), Instant::now());
        let Some(at) = self.left().find(|&at| chain[at].rest.get().is_none_or(|(until, _)| until <= now))
        else {
            return self.left().next().unwrap_or_default();
        };
        // One request finds out whether it is back, while the others still pass it over.
        let longer = chain[at].rest.get().map(|(_, rest)| (rest * 2).min(LONGEST_REST));
        chain[at].rest.set(longer.map(|rest| (now + rest, rest)));
        at
    }

    /// Whether to spare the model its other attempts, since an earlier request has used them in vain.
    pub fn is_hopeless(&self, error: &Error) -> bool {
        let is_resting = self.current.get().is_some_and(|at| self.member.chain()[at].rest.get().is_some());
        is_resting && is_unavailable(error) && self.has_another()
    }

    pub fn has_given_way(&self) -> bool {
        self.current.get().is_some_and(|at| at > 0)
    }

    /// The model has had its last attempt. Goes on to the next, or gives the error to fail with.
    pub fn give_way(&self, error: Error, host: &dyn Host) -> Result<()> {
        let Some(at) = self.current.take().filter(|_| is_unavailable(&error)) else { return Err(error) };
        let (rest, has_another) = (&self.member.chain()[at].rest, self.has_another());
        if rest.get().is_none() {
            let first = error.wait.unwrap_or_default().clamp(FIRST_REST, LONGEST_REST);
            rest.set(Some((Instant::now() + first, first)));
            if has_another {
                host.warn(format!("{error} A fallback takes over until that model is back."));
            }
        }
        self.raw_turns.take();
        let mut failures = self.failures.borrow_mut();
        failures.push((at, error));
        if has_another {
            return Ok(());
        }
        // If any of them may soon be back, a loop should wait for it.
        let (_, telling) = failures.iter().find(|(_, error)| error.suggests_outage()).unwrap_or(&failures[0]);
        let messages: Vec<&str> = failures.iter().map(|(_, error)| &*error.message).collect();
        Err(Error { message: format!("No model could answer. {}", messages.join(" ")), ..telling.clone() })
    }

    fn spec(&self, at: usize) -> Option<&'a FallbackSpec> {
        self.member.fallback.specs.get(at.checked_sub(1)?)
    }

    fn rate_limit(&self, at: usize) -> RateLimitSpec {
        let of_agent = self.member.agent.rate_limit;
        let mut limit = self.spec(at).map_or(of_agent, |spec| spec.rate_limit.unwrap_or_default());
        limit.max_wait_ms = limit.max_wait_ms.or(of_agent.max_wait_ms);
        if self.has_another() {
            let is_resting = self.member.chain()[at].rest.get().is_some();
            let most = if is_resting { FIRST_REST.as_millis() as f64 } else { f64::MAX };
            limit.max_wait_ms = Some(limit.max_wait_ms.unwrap_or(MAX_WAIT_MS).min(most));
        }
        limit
    }

    async fn send_to_fallback(
        &self,
        at: usize,
        next: &impl Layer<Output = Turn>,
        call: &mut ModelCall<'_>,
    ) -> Result<Turn> {
        let mut turns = call.request.content.turns.to_vec();
        for turn in &mut turns {
            if let Turn::Assistant { text, raw, .. } = turn {
                let own = self.raw_turns.borrow();
                *raw = own.iter().find(|(known, _)| Rc::ptr_eq(known, text)).map(|(_, raw)| raw.clone());
            }
        }
        let model = self.member.chain()[at].model.connect(&*call.ctx.host).await?;
        let request = ModelRequest { model, content: &Request { turns: &turns, ..*call.request.content } };
        let mut call =
            ModelCall { request, body: request.encode()?, stats: call.stats, batch: None, ..*call };
        let mut turn = next.send(&mut call).await?;
        if let Turn::Assistant { text, raw, .. } = &mut turn {
            self.raw_turns.borrow_mut().extend(raw.take().map(|raw| (text.clone(), raw)));
        }
        Ok(turn)
    }
}

fn is_unavailable(error: &Error) -> bool {
    error.code.is_transport() || error.code == Code::NoCredit
}

pub struct FallingBack<'a, Next>(pub Option<&'a Failover<'a>>, pub Next);

impl<Next: Layer<Output = Turn>> Layer for FallingBack<'_, Next> {
    type Output = Turn;

    async fn send(&self, call: &mut ModelCall<'_>) -> Result<Turn> {
        let Some(failover) = self.0 else {
            // An agent that handed over may have named its own.
            call.stats.model = None;
            return self.1.send(call).await;
        };
        let at = failover.current.get().unwrap_or_else(|| failover.choose());
        failover.current.set(Some(at));
        call.rate_limit = failover.rate_limit(at);
        let (turn, name) = match failover.spec(at) {
            None => (self.1.send(call).await?, call.request.model.model_name()),
            Some(spec) => (Box::pin(failover.send_to_fallback(at, &self.1, call)).await?, &*spec.name),
        };
        call.stats.model = Some(name.into());
        failover.member.chain()[at].rest.set(None);
        Ok(turn)
    }
}
