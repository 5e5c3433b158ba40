//! The three JavaScript functions through which every message is delivered. None of them throws.

use std::rc::Rc;

use napi::bindgen_prelude::{FnArgs, FunctionRef, ToNapiValue};
use napi::{Env, sys};
use napi_derive::napi;
use serde::Serialize;
use serde_json::value::RawValue;

use super::mailbox::Mailbox;
use crate::core::error::Error;
use crate::core::ids::{CallId, TaskRunId};
use crate::host::{Answer, Given, HandlerCall, HostMessage, WorkId, is_default};

type HandlerArguments = FnArgs<(u32, f64, u32, Option<u32>, Option<f64>, String, Option<String>)>;
type RequestArguments = FnArgs<(Option<u32>, String, Option<String>)>;
type FinishedArguments =
    FnArgs<(Option<u32>, f64, u32, Option<u32>, Option<SharedText>, f64, f64, Option<String>)>;

/// The part of a handler call that a plain step has no need of. It crosses for every step of every row, so a
/// field that has its default is left out.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct HandlerExtras<'a> {
    #[serde(skip_serializing_if = "is_default")]
    previous_is_partner: bool,
    #[serde(skip_serializing_if = "is_default")]
    edited: bool,
    /// Where in the input, in UTF-16 units, the output of which task run belongs, or with none the request.
    #[serde(skip_serializing_if = "is_default")]
    gaps: Vec<(usize, Option<TaskRunId>)>,
    #[serde(skip_serializing_if = "is_default")]
    idempotency_key: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(optional))]
    given: Option<Given>,
    /// Why there is no prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    no_input: Option<&'a Error>,
    #[cfg_attr(test, ts(type = "unknown"))]
    row: Option<Box<RawValue>>,
    /// With a row, a character beyond Latin-1. From JSON that has none, V8 interns every short value, and
    /// the ids of a million rows then take 55 MB more.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[cfg_attr(test, ts(skip))]
    wide: Option<char>,
}

/// Each is called for the run that is being advanced. `call` is null when no answer is awaited.
#[napi(object, object_to_js = false)]
pub struct Listeners {
    /// May return the output at once, in place of an answer. `extras` is the JSON of `HandlerExtras`.
    #[napi(
        ts_type = "(call: number, visit: number, task: number, item: number | null, previous: number | null, input: string, extras: string | null) => string | undefined"
    )]
    pub handler: FunctionRef<HandlerArguments, Option<String>>,
    /// `raw` is null if it equals the run's latest answer. `details` is the JSON of `WorkResult`, or null
    /// for a handler that simply completed.
    #[napi(
        ts_type = "(call: number | null, visit: number, task: number, item: number | null, raw: string | null, startMs: number, durationMs: number, details: string | null) => void"
    )]
    pub finished: FunctionRef<FinishedArguments, ()>,
    /// `request` is the JSON of a `HostRequest`. `text` is its `text` or `argument`, which is then empty in the JSON.
    #[napi(ts_type = "(call: number | null, request: string, text: string | null) => void")]
    pub request: FunctionRef<RequestArguments, ()>,
}

impl Listeners {
    pub(super) fn deliver(
        &self,
        env: &Env,
        mailbox: &Mailbox,
        call: Option<CallId>,
        message: HostMessage,
    ) -> napi::Result<()> {
        // Without a scope of their own, the strings of a long chain would all live until it pauses.
        env.run_in_scope(|| match message {
            HostMessage::Handler(mut handler) => {
                let call = call.ok_or_else(|| Error::internal("nothing awaits a handler"))?;
                let extras = extras_of(&mut handler)?;
                let HandlerCall { work_id, previous, input, .. } = *handler;
                let (task_run, task, item) = numbers(work_id);
                let arguments = (
                    call.0,
                    task_run,
                    task,
                    item,
                    previous.map(|run| run.0 as f64),
                    input.unwrap_or_default(),
                    extras,
                );
                if let Some(text) = self.handler.borrow_back(env)?.call(arguments.into())? {
                    mailbox.answer(Answer { call, text, ..Answer::default() });
                }
                Ok(())
            }
            HostMessage::Finished(record) => {
                let details = (!record.details.is_plain()).then(|| to_json(&record.details)).transpose()?;
                let (task_run, task, item) = numbers(record.work_id);
                let arguments = (
                    call.map(|call| call.0),
                    task_run,
                    task,
                    item,
                    (!mailbox.is_last_answer(&record.raw)).then_some(SharedText(record.raw)),
                    record.start_ms,
                    record.duration_ms,
                    details,
                );
                self.finished.borrow_back(env)?.call(arguments.into())
            }
            HostMessage::Other(mut request) => {
                let text = request.take_text();
                self.request
                    .borrow_back(env)?
                    .call((call.map(|call| call.0), to_json(&request)?, text).into())
            }
        })
    }
}

fn extras_of(call: &mut HandlerCall) -> napi::Result<Option<String>> {
    let (mut bytes, mut units) = (0, 0);
    let gaps = call.input.iter().flat_map(|input| call.gaps.iter().map(move |gap| (input, gap))).map(
        |(input, gap)| {
            units += input[std::mem::replace(&mut bytes, gap.at)..gap.at].encode_utf16().count();
            (units, gap.task_run)
        },
    );
    let extras = HandlerExtras {
        previous_is_partner: call.previous_is_partner,
        edited: call.edited,
        gaps: gaps.collect(),
        idempotency_key: call.idempotency_key.take(),
        given: call.given,
        no_input: call.input.as_ref().err(),
        wide: call.row.is_some().then_some('…'),
        row: call.row.take().map(RawValue::from_string).transpose().map_err(Error::internal)?,
    };
    let HandlerExtras { previous_is_partner, gaps, idempotency_key, no_input, row, .. } = &extras;
    let is_needed = *previous_is_partner
        || !gaps.is_empty()
        || idempotency_key.is_some()
        || no_input.is_some()
        || row.is_some();
    is_needed.then(|| to_json(&extras)).transpose()
}

/// Text that crosses without first being copied into a `String`.
pub struct SharedText(Rc<str>);

impl ToNapiValue for SharedText {
    unsafe fn to_napi_value(env: sys::napi_env, text: Self) -> napi::Result<sys::napi_value> {
        // SAFETY: `env` is valid for this call, as this method's own contract requires.
        unsafe { <&str>::to_napi_value(env, &text.0) }
    }
}

fn numbers(work_id: WorkId) -> (f64, u32, Option<u32>) {
    (work_id.task_run.0 as f64, work_id.task.0 as u32, work_id.item.map(|index| index as u32))
}

fn to_json(value: &impl Serialize) -> napi::Result<String> {
    Ok(serde_json::to_string(value).map_err(Error::internal)?)
}
