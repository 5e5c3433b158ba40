//! The user's own checks on a prompt and on an answer.

use serde::{Deserialize, Serialize};

use crate::core::error::{Code, Error, Result};
use crate::core::key::Key;
use crate::host::{Callback, Host};
use crate::io::attachment::Attachment;

/// One option's guardrails for one side, which the host runs in order.
pub type GuardrailSet = Callback<ToScreen, Screening>;

#[derive(Clone, Default, Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Guardrails {
    pub input: Vec<GuardrailSet>,
    pub output: Vec<GuardrailSet>,
}

/// For each set of [`Guardrails`], a digest of each guardrail in it.
#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct GuardrailIds {
    pub input: Vec<Vec<String>>,
    pub output: Vec<Vec<String>>,
}

#[derive(Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct ToScreen {
    text: String,
    /// Run only the guardrail at this position in the set.
    only: Option<usize>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum Screening {
    Passed,
    Changed(String),
    /// With the reason.
    Blocked(String),
}

impl GuardrailIds {
    /// `None` if there are none.
    pub fn digest(&self) -> Option<Key> {
        let digest = || Key::ROOT.with(self.input.concat()).with(self.output.concat());
        (*self != Self::default()).then(digest)
    }
}

impl Guardrails {
    pub async fn screen_input(&self, host: &dyn Host, prompt: String) -> Result<String> {
        Ok(Side::Input.screen(host, &self.input, &prompt).await?.unwrap_or(prompt))
    }

    /// A text file reaches the model as a prompt does, so each is checked like one.
    pub async fn screen_text_files(&self, host: &dyn Host, attachments: &mut [Attachment]) -> Result<()> {
        for attachment in attachments.iter_mut().filter(|_| !self.input.is_empty()) {
            if let Attachment::Text { name, text } = attachment {
                let screened = self.screen_input(host, text.to_string()).await;
                *text = screened.map_err(|error| error.within(format_args!("Attachment \"{name}\"")))?.into();
            }
        }
        Ok(())
    }
}

/// Whether a prompt or an answer is screened.
#[derive(Clone, Copy)]
pub enum Side {
    Input,
    Output,
}

impl Side {
    /// The changed text, if any guardrail changed it.
    pub async fn screen(self, host: &dyn Host, sets: &[GuardrailSet], text: &str) -> Result<Option<String>> {
        let mut changed: Option<String> = None;
        for &set in sets {
            changed = self.run(host, set, None, changed.as_deref().unwrap_or(text)).await?.or(changed);
        }
        Ok(changed)
    }

    /// The same, without the guardrails that the text has `passed`. With `may_repeat`, those do run once
    /// another has changed it.
    pub async fn screen_new(
        self,
        host: &dyn Host,
        sets: impl Iterator<Item = (&GuardrailSet, &Vec<String>)>,
        passed: &[String],
        text: &str,
        may_repeat: bool,
    ) -> Result<Option<String>> {
        let mut changed: Option<String> = None;
        for (&set, ids) in sets {
            for (position, id) in ids.iter().enumerate() {
                if !passed.contains(id) || may_repeat && changed.is_some() {
                    changed = self
                        .run(host, set, Some(position), changed.as_deref().unwrap_or(text))
                        .await?
                        .or(changed);
                }
            }
        }
        Ok(changed)
    }

    /// A guardrail that throws lets nothing through.
    async fn run(
        self,
        host: &dyn Host,
        set: GuardrailSet,
        only: Option<usize>,
        text: &str,
    ) -> Result<Option<String>> {
        let answer = host.call(set, ToScreen { text: text.into(), only }).await;
        let (code, what) = match self {
            Self::Input => (Code::InputBlocked, "prompt"),
            Self::Output => (Code::OutputBlocked, "answer"),
        };
        match answer.into_json(Code::GuardrailFailed).map_err(|error| error.within("A guardrail threw"))? {
            Screening::Passed => Ok(None),
            Screening::Changed(text) => Ok(Some(text)),
            Screening::Blocked(reason) => {
                Err(Error::new(code, format!("A guardrail blocked the {what}: {reason}")))
            }
        }
    }
}
