//! Writes a task's prompt: its filled description, then a labelled section for each other input.

use std::cell::Cell;
use std::collections::HashSet;
use std::rc::Rc;

use serde::Deserialize;

use super::Task;
use super::variables::Variables;
use crate::agent::PREVIOUS_RESULT;
use crate::error::{Code, Error, Result};
use crate::template::{Slot, Template};

/// About four million tokens, which is past every model's window.
const LARGEST_PROMPT: usize = 16 << 20;

/// What a run was started with.
#[derive(Default, Deserialize)]
#[serde(default)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct RunInput {
    /// Shown to every task.
    pub request: String,
    /// The variables that may be written with single braces.
    pub keys: HashSet<String>,
}

/// An earlier result that a task is shown.
#[derive(Clone)]
pub struct Earlier<'a> {
    pub visit: usize,
    pub name: &'a str,
    pub text: Rc<str>,
}

/// The earlier results that a task is shown.
#[derive(Clone, Default)]
pub struct Context<'a> {
    pub earlier: Vec<Earlier<'a>>,
    /// Which of them is the result of the task just before.
    pub previous: Option<usize>,
}

impl Context<'_> {
    pub fn previous_text(&self) -> Option<&str> {
        self.earlier
            .iter()
            .rfind(|earlier| Some(earlier.visit) == self.previous)
            .map(|earlier| &*earlier.text)
    }
}

/// The variables that a task's text may refer to.
pub fn variable_paths(task: &Task, input: &RunInput) -> Vec<String> {
    let slots = task.templates().flat_map(Template::slots);
    slots
        .filter(|slot| slot.doubled || input.keys.contains(slot.name))
        .map(|slot| slot.name.to_owned())
        .collect()
}

/// Fills slots, and notes which inputs that used up so that none appears twice.
pub struct Prompter<'a> {
    input: &'a RunInput,
    context: &'a Context<'a>,
    variables: &'a Variables,
    quoted_request: Cell<bool>,
    quoted_previous: Cell<bool>,
}

impl<'a> Prompter<'a> {
    pub fn new(input: &'a RunInput, context: &'a Context, variables: &'a Variables) -> Self {
        Self {
            input,
            context,
            variables,
            quoted_request: Cell::new(false),
            quoted_previous: Cell::new(false),
        }
    }

    pub fn fill(&self, template: &Template) -> String {
        template.fill(|slot| self.value(slot))
    }

    pub fn prompt(&self, task: &Task) -> Result<String> {
        let inputs = self.context.earlier.iter().map(|earlier| earlier.name.len() + earlier.text.len() + 16);
        let size = inputs.sum::<usize>() + self.input.request.len() + task.description.text().len();
        check_size(size)?;
        let mut prompt = String::with_capacity(size + 16);

        self.quoted_previous
            .set(task.member.as_ref().is_some_and(|member| member.agent.quotes_previous_result()));
        task.description.fill_into(&mut prompt, |slot| self.value(slot));
        if let Some(expected) = &task.expected_output {
            add_section(&mut prompt, &["Expected output"], &self.fill(expected));
        }
        if !self.quoted_request.get() {
            add_section(&mut prompt, &["Request"], &self.input.request);
        }
        for earlier in &self.context.earlier {
            if !(self.quoted_previous.get() && Some(earlier.visit) == self.context.previous) {
                add_section(&mut prompt, &["Result of \"", earlier.name, "\""], &earlier.text);
            }
        }
        check_size(prompt.len())?;
        Ok(prompt)
    }

    fn value(&self, slot: Slot) -> Option<&'a str> {
        let variable =
            self.variables.get(slot.name).filter(|_| slot.doubled || self.input.keys.contains(slot.name));
        if variable.is_some() {
            return variable;
        }
        match (slot.name, slot.doubled) {
            (PREVIOUS_RESULT, _) | ("previous" | "previous_output", true) => {
                self.quoted_previous.set(true);
                Some(self.context.previous_text().unwrap_or_default())
            }
            ("input", true) => {
                self.quoted_request.set(true);
                Some(&self.input.request)
            }
            _ => None,
        }
    }
}

fn add_section(prompt: &mut String, label: &[&str], text: &str) {
    if text.is_empty() {
        return;
    }
    if !prompt.is_empty() {
        prompt.push_str("\n\n");
    }
    prompt.extend(label.iter().copied().chain([":\n", text]));
}

fn check_size(bytes: usize) -> Result<()> {
    if bytes <= LARGEST_PROMPT {
        return Ok(());
    }
    let message = format!(
        "The prompt would be {:.1} MB, past the limit of {} MB. Shorten its inputs in a handler first.",
        bytes as f64 / f64::from(1 << 20),
        LARGEST_PROMPT >> 20
    );
    Err(Error::new(Code::TooLarge, message))
}
