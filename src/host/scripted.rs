//! A host for tests, which plays its part of a transcript.
//!
//! A transcript has a line for each message, in order. After ` => ` comes the host's answer: a text,
//! `throw` and a message, or `cancel`. A blank line in a prompt is written ` | `.

use std::cell::{Cell, RefCell};

use futures::FutureExt;
use futures::future::{LocalBoxFuture, pending, ready};

use crate::core::background;
use crate::core::ids::CallId;
use crate::host::{Answer, Host, HostMessage, HostRequest, WorkId};

#[derive(Default)]
pub struct ScriptedHost {
    task_names: Vec<String>,
    script: Vec<String>,
    played: RefCell<Vec<String>>,
    cancelled: Cell<bool>,
}

impl ScriptedHost {
    pub fn new(task_names: Vec<String>, transcript: &str) -> Self {
        let script = transcript.trim().lines().map(|line| line.trim().into()).collect();
        Self { task_names, script, ..Self::default() }
    }

    /// Fails unless the engine's messages, and then `last_line`, were exactly the transcript.
    pub fn assert_played(&self, last_line: String) {
        let played = [self.played.take(), vec![last_line]].concat();
        assert!(played == self.script, "What happened:\n{}", played.join("\n"));
    }

    fn name(&self, WorkId { task, item, .. }: WorkId) -> String {
        self.task_names[task].clone() + &item.map(|index| format!("[{index}]")).unwrap_or_default()
    }

    fn describe(&self, message: HostMessage) -> String {
        let line = match message {
            HostMessage::Handler(call) => {
                format!("handler {}: {}", self.name(call.work_id), call.input.unwrap())
            }
            HostMessage::Finished(record) => {
                let (status, name) = (record.details.status, self.name(record.work_id));
                let result =
                    record.details.error.map_or(record.raw.to_string(), |error| format!("{:?}", error.code));
                format!(
                    "{status:?} {name}{}: {result}",
                    if record.details.resumed { " (resumed)" } else { "" }
                )
            }
            HostMessage::Other(request) => match *request {
                // Of a request to a model object, the latest turn is what is new.
                HostRequest::Call { callback, argument } => {
                    match argument["request"]["turns"].as_array().map(Vec::as_slice) {
                        Some([.., turn]) if turn["role"] == "tool" => format!("model: {}", turn["results"]),
                        Some([.., turn]) => format!("model: {}", turn["text"].as_str().unwrap()),
                        _ => format!("callback {callback}: {argument}"),
                    }
                }
                HostRequest::Warning { .. } => "warning".into(),
                request => serde_json::to_string(&request).unwrap(),
            },
        };
        line.replace("\n\n", " | ").replace('\n', " ").trim_end().into()
    }
}

impl Host for ScriptedHost {
    fn tell(&self, message: HostMessage) {
        self.played.borrow_mut().push(self.describe(message));
    }

    fn ask(&self, message: HostMessage) -> LocalBoxFuture<'static, Answer> {
        let number = self.played.borrow().len();
        let text =
            self.script.get(number).and_then(|line| line.split_once(" => ")).map_or("?", |line| line.1);
        self.played.borrow_mut().push(format!("{} => {text}", self.describe(message)));
        if text == "cancel" {
            self.cancelled.set(true);
            return background::yield_now().then(|()| pending()).boxed_local();
        }
        let (failed, text) = text.strip_prefix("throw ").map_or((false, text), |message| (true, message));
        ready(Answer { call: CallId(number as u32), text: text.into(), failed, ..Answer::default() })
            .boxed_local()
    }

    fn is_cancelled(&self) -> bool {
        self.cancelled.get()
    }

    fn backpressure(&self) -> Option<LocalBoxFuture<'static, ()>> {
        None
    }
}
