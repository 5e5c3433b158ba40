//! The three JavaScript functions through which every message is delivered. None of them throws.

use std::rc::Rc;

use napi::bindgen_prelude::{FnArgs, FunctionRef, ToNapiValue};
use napi::{Env, sys};
use napi_derive::napi;
use serde::Serialize;

use super::mailbox::Mailbox;
use crate::error::Error;
use crate::host::{Answer, CallId, Message};

type HandlerArguments = FnArgs<(u32, u32, i32, String, bool)>;
type FinishedArguments = FnArgs<(u32, u32, u32, Shared, f64, Option<String>)>;

/// Each is called for the run that is being advanced. `call` is 0 when no answer is awaited.
#[napi(object, object_to_js = false)]
pub struct Listeners {
    /// May return the output at once, in place of an answer. Without `hasInput`, `input` says why there is none.
    #[napi(
        ts_type = "(call: number, task: number, previous: number, input: string, hasInput: boolean) => string | undefined"
    )]
    pub handler: FunctionRef<HandlerArguments, Option<String>>,
    /// `details` is the JSON of `Details`, or null for a handler that simply completed.
    #[napi(
        ts_type = "(call: number, visit: number, task: number, raw: string, durationMs: number, details: string | null) => void"
    )]
    pub finished: FunctionRef<FinishedArguments, ()>,
    /// `note` is the JSON of a `Note`.
    #[napi(ts_type = "(call: number, note: string) => void")]
    pub note: FunctionRef<FnArgs<(u32, String)>, ()>,
}

impl Listeners {
    pub(super) fn deliver(
        &self,
        env: &Env,
        mailbox: &Mailbox,
        call: CallId,
        message: Message,
    ) -> napi::Result<()> {
        // Without a scope of their own, the strings of a long chain would all live until it pauses.
        env.run_in_scope(|| match message {
            Message::Handler(handler) => {
                let has_input = handler.input.is_ok();
                let (Ok(input) | Err(input)) = handler.input;
                let arguments = (call, handler.task as u32, or_minus_one(handler.previous), input, has_input);
                if let Some(text) = self.handler.borrow_back(env)?.call(arguments.into())? {
                    mailbox.answer(Answer { call, text, failed: false, stop: false });
                }
                Ok(())
            }
            Message::Finished(record) => {
                let details = (!record.details.is_plain()).then(|| to_json(&record.details)).transpose()?;
                let (visit, task) = (record.visit as u32, record.task as u32);
                let arguments = (call, visit, task, Shared(record.raw), record.duration_ms, details);
                self.finished.borrow_back(env)?.call(arguments.into())
            }
            Message::Other(note) => self.note.borrow_back(env)?.call((call, to_json(&note)?).into()),
        })
    }
}

/// Text that crosses without first being copied into a `String`.
pub struct Shared(Rc<str>);

impl ToNapiValue for Shared {
    unsafe fn to_napi_value(env: sys::napi_env, text: Self) -> napi::Result<sys::napi_value> {
        // SAFETY: `env` is valid for this call, as this method's own contract requires.
        unsafe { <&str>::to_napi_value(env, &text.0) }
    }
}

fn or_minus_one(index: Option<usize>) -> i32 {
    index.map_or(-1, |index| index as i32)
}

fn to_json(value: &impl Serialize) -> napi::Result<String> {
    Ok(serde_json::to_string(value).map_err(Error::internal)?)
}
