//! Writes a task's prompt: its filled description, then a labelled section for each other input.

use std::borrow::Cow;
use std::cell::{Cell, RefCell};

use super::layout::Section;
use super::variables::Variables;
use super::{Item, ItemValue, Task, WorkItem};
use crate::agent::PREVIOUS_RESULT;
use crate::agent::recall::{Recalled, add_label, add_section};
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskId;
use crate::core::key::Key;
use crate::core::template::{Slot, Template};
use crate::host::Gap;
use crate::store::journal::Journal;

/// About four million tokens, which is past every model's window.
const LARGEST_PROMPT: usize = 16 << 20;

const LONG_RESULT: usize = 4096;

/// As the bytes of a section that are a row's own.
const ALL: usize = usize::MAX;

const REQUEST_SLOT: &str = "input";
const PREVIOUS_SLOTS: [&str; 3] = [PREVIOUS_RESULT, "previous", "previous_output"];

/// Whether the engine itself can fill `{{name}}`.
pub fn is_built_in(name: &str) -> bool {
    name == REQUEST_SLOT || PREVIOUS_SLOTS.contains(&name)
}

fn names_previous(slot: Slot) -> bool {
    slot.name == PREVIOUS_RESULT || slot.doubled && PREVIOUS_SLOTS.contains(&slot.name)
}

impl Task {
    /// Whether a slot of its own or of its agent's may stand for the previous result.
    pub fn quotes_previous(&self) -> bool {
        self.templates().flat_map(Template::slots).any(names_previous)
            || self.member.as_ref().is_some_and(|member| member.agent.quotes_previous_result())
            || self.all_steps().into_iter().any(Self::quotes_previous)
    }
}

impl WorkItem<'_> {
    /// As [`Task::quotes_previous`], less the slots that a variable fills.
    pub fn quotes_previous_given(&self, variables: &Variables) -> bool {
        let mut slots = self.task.templates().flat_map(Template::slots);
        slots.any(|slot| names_previous(slot) && variables.get(slot.name).is_none())
            || self.task.member.as_ref().is_some_and(|member| member.agent.quotes_previous_result())
    }

    /// The `{{slots}}` that would stay as written, outside a loop.
    pub fn unknown_slots(&self, variables: &Variables) -> impl Iterator<Item = &str> {
        let slots = self.task.templates().flat_map(Template::slots).filter(|slot| slot.doubled);
        let is_filled = move |name: &&str| {
            is_built_in(name)
                || variables.get(name).is_some()
                || self.task.reference(name).is_some()
                || self.item_slot(name).is_some()
        };
        slots.map(|slot| slot.name).filter(move |name| !is_filled(name))
    }

    /// What the nearest item that has one gives for `name`.
    pub fn item_slot(&self, name: &str) -> Option<Cow<'_, str>> {
        self.items().find_map(|item| item.slot(name))
    }

    pub(super) fn item_size(&self) -> usize {
        self.item.as_ref().and_then(|item| item.field("")).map_or(0, |text| text.len())
    }

    /// About how long its prompt is before the slots are filled.
    pub(super) fn input_size(&self) -> usize {
        let inputs =
            self.context.earlier.iter().map(|earlier| earlier.name.len() + earlier.output.size() + 16);
        inputs.sum::<usize>() + self.run.input.request.len() + self.task.description.text().len()
    }
}

/// Fills slots, and notes which inputs that used up so that none appears twice.
pub struct Prompter<'a> {
    work: &'a WorkItem<'a>,
    variables: &'a Variables,
    quoted_item: Cell<bool>,
    quoted_request: Cell<bool>,
    quoted_previous: Cell<bool>,
    /// The tasks whose whole result a slot has taken.
    quoted_results: RefCell<Vec<TaskId>>,
    /// Why a slot that names a result has no value.
    fault: Cell<Option<Box<Error>>>,
    /// What the item's text leaves out.
    attachments: &'a [Template],
    /// Whether an earlier result's label has its task's name.
    names_results: bool,
    /// Those written so far, if they are wanted.
    sections: RefCell<Option<Vec<Section>>>,
}

impl<'a> Prompter<'a> {
    pub fn new(work: &'a WorkItem, variables: &'a Variables) -> Self {
        let in_instructions =
            work.task.member.as_ref().is_some_and(|member| member.agent.quotes_previous_result());
        Self {
            work,
            variables,
            quoted_item: Cell::new(false),
            quoted_request: Cell::new(false),
            quoted_previous: Cell::new(in_instructions),
            quoted_results: RefCell::default(),
            fault: Cell::new(None),
            attachments: &work.task.attachments,
            names_results: true,
            sections: RefCell::default(),
        }
    }

    /// For `work`, whose item is shown with its attachments in it.
    pub fn with_whole_item(&self, work: &'a WorkItem) -> Self {
        Self { attachments: &[], ..Self::new(work, self.variables) }
    }

    /// For a key that outlasts a change to the names of earlier tasks.
    pub fn without_names(&self) -> Self {
        Self { names_results: false, ..Self::new(self.work, self.variables) }
    }

    /// The description, with only the item and the variables filled in.
    pub fn own_description(&self) -> String {
        let item = self.work.item.as_ref();
        let is_own =
            |slot: Slot| self.is_variable(slot) || item.is_some_and(|item| item.slot(slot.name).is_some());
        self.work.task.description.fill(|slot| is_own(slot).then(|| self.value_apart(slot))?)
    }

    /// Fills text that is not part of the prompt.
    pub fn fill(&self, template: &Template) -> String {
        let apart = Self::new(self.work, self.variables);
        template.fill(|slot| apart.value(slot))
    }

    /// The value of a slot that is not part of the prompt.
    pub fn value_apart(&self, slot: Slot) -> Option<Cow<'a, str>> {
        Self::new(self.work, self.variables).value(slot)
    }

    pub fn is_variable(&self, slot: Slot) -> bool {
        self.variables.get(slot.name).is_some()
    }

    /// What memory and knowledge are searched for.
    pub fn query(&self) -> Result<String> {
        let WorkItem { task, run, .. } = self.work;
        let description = self.fill(&task.description);
        let item = self.item_text().unwrap_or_default();
        let others = [&*item, &run.input.request].into_iter().filter(|text| !description.contains(text));
        let query = [description.as_str()].into_iter().chain(others).collect::<Vec<_>>().join("\n\n");
        check_size(query.len())?;
        Ok(query)
    }

    /// What every step of its team is shown: its description, and the run's request. With it, how many
    /// of its bytes come before the first that is a row's own.
    pub fn request_of_team(&self) -> Result<(String, usize)> {
        if self.work.task.asks_a_model() {
            self.work.context.check_kept()?;
        }
        self.check_item()?;
        let mut request = self.work.task.description.fill(|slot| self.value(slot));
        if request.trim().is_empty() {
            let request = &self.work.run.input.request;
            return Ok((request.clone(), request.len() - self.work.own_bytes_of_request()));
        }
        let (described, own) = (request.len(), self.own_bytes(&self.work.task.description));
        self.add_request(&mut request, None);
        let of_request = if request.len() > described { self.work.own_bytes_of_request() } else { 0 };
        let shared = if own > 0 { described - own } else { request.len() - of_request };
        self.check_slots().map(|()| (request, shared))
    }

    /// With `gaps`, a long request and long results are left out and their places noted. The host has them
    /// already, and most handlers never read their prompt.
    pub fn write(&self, recalled: &Recalled, mut gaps: Option<&mut Vec<Gap>>) -> Result<String> {
        let WorkItem { task, context, .. } = self.work;
        let mut prompt = self.subject()?;
        if let Some(expected) = &task.expected_output {
            add_section(&mut prompt, &["Expected output"], &expected.fill(|slot| self.value(slot)));
            self.end_section(&prompt, "", || self.own_bytes(expected));
        }
        self.add_request(&mut prompt, gaps.as_deref_mut());
        self.end_section(&prompt, "", || self.work.own_bytes_of_request());
        for earlier in &context.earlier {
            if earlier.only_if_quoted
                || self.quoted_previous.get() && Some(earlier.task_run) == context.previous
                || self.quoted_results.borrow().contains(&earlier.task)
            {
                continue;
            }
            let label = ["Result of \"", if self.names_results { &earlier.name } else { "" }, "\""];
            match gaps.as_mut().filter(|_| !earlier.is_partner && earlier.output.size() > LONG_RESULT) {
                None => add_section(&mut prompt, &label, earlier.output.text()),
                Some(gaps) => {
                    add_label(&mut prompt, &label);
                    gaps.push(Gap { at: prompt.len(), task_run: Some(earlier.task_run) });
                }
            }
            self.end_section(&prompt, "", || if self.work.is_rows_own(earlier) { ALL } else { 0 });
        }
        self.add_recalled(&mut prompt, recalled);
        add_choices(&mut prompt, task);
        self.end_section(&prompt, "", || ALL);
        check_size(prompt.len())?;
        self.check_slots().map(|()| prompt)
    }

    fn add_recalled(&self, prompt: &mut String, recalled: &Recalled) {
        recalled.add_memory_to(prompt);
        self.end_section(prompt, "", || ALL);
        recalled.add_knowledge_to(prompt);
        let fixed = self.work.task.recall.as_ref().map_or(0, |recall| recall.fixed());
        if fixed > 0 && fixed <= recalled.knowledge.len() {
            let found: usize = recalled.knowledge[fixed..].iter().map(|piece| piece.len() + 2).sum();
            self.end_section(&prompt[..prompt.len() - found], "", || 0);
        }
        self.end_section(prompt, if fixed > 0 { "Knowledge:\n" } else { "" }, || ALL);
    }

    /// Makes [`Self::write`] note the prompt's sections.
    pub fn keep_sections(&self) {
        self.sections.replace(Some(Vec::new()));
    }

    pub fn sections(&self) -> Vec<Section> {
        self.sections.take().unwrap_or_default()
    }

    /// Notes what `prompt` has gained, if anything. `own` gives how many bytes at its end are the row's own.
    fn end_section(&self, prompt: &str, label: &'static str, own: impl FnOnce() -> usize) {
        let Some(sections) = &mut *self.sections.borrow_mut() else { return };
        let range = sections.last().map_or(0, |last| last.range.end + 2)..prompt.len();
        if !range.is_empty() {
            sections.push(Section { shared: range.len().saturating_sub(own()), range, label });
        }
    }

    pub fn shares_attachments(&self) -> bool {
        !self.attachments.iter().flat_map(Template::slots).any(|slot| self.is_rows_own(slot))
    }

    /// How long `template` is from its first slot that differs from row to row.
    fn own_bytes(&self, template: &Template) -> usize {
        template.length_from(|slot| self.is_rows_own(slot), |slot| self.value_apart(slot))
    }

    /// Whether [`Self::value`] may give another row something else.
    fn is_rows_own(&self, slot: Slot) -> bool {
        let WorkItem { run, task, context, .. } = self.work;
        if slot.doubled && self.work.item_slot(slot.name).is_some() {
            true
        } else if self.is_variable(slot) && run.input.may_name_variable(slot) {
            let may_be_set = self.work.is_in_row() && run.inner.as_ref().is_some_and(|run| run.has_handler);
            may_be_set && !run.input.keys.contains(slot.name)
        } else if names_previous(slot) {
            self.work.previous_is_rows_own()
        } else if slot.doubled && slot.name == REQUEST_SLOT {
            self.work.own_bytes_of_request() > 0
        } else {
            task.reference(slot.name).filter(|_| slot.doubled).is_some_and(|reference| {
                let earlier = context.earlier.iter().rfind(|earlier| earlier.task == reference.task);
                earlier.is_none_or(|earlier| self.work.is_rows_own(earlier))
            })
        }
    }

    fn check_slots(&self) -> Result<()> {
        self.fault.take().map_or(Ok(()), |fault| Err(*fault))
    }

    pub fn check_item(&self) -> Result<()> {
        match &self.work.item {
            Some(Item { value: ItemValue::Listed(Err(why)), .. }) => {
                Err(Error::new(Code::BadVariable, why.clone()))
            }
            _ => Ok(()),
        }
    }

    /// `key`, made to depend on the prompt. Each long part is hashed once, however many work items are shown it.
    pub fn add_to_key(&self, key: Key, recalled: &Recalled, journal: &Journal) -> Result<Key> {
        let mut gaps = Vec::new();
        let rest = self.write(recalled, Some(&mut gaps))?;
        let (mut key, mut size) = (key.with([&rest]), rest.len());
        // The gaps are in the order of the results.
        let mut shown = self.work.context.earlier.iter();
        for Gap { at, task_run } in gaps {
            let (length, digest) = if task_run.is_none() {
                let request = &self.work.run.input.request;
                (request.len(), journal.digest_of(task_run, || Key::ROOT.with([request])))
            } else {
                let earlier = shown.find(|earlier| Some(earlier.task_run) == task_run);
                let earlier = earlier.ok_or_else(|| Error::internal("a gap has no result"))?;
                (earlier.output.size(), earlier.digest(journal))
            };
            size += length;
            key = key.with([&(at as u64).to_le_bytes(), digest.as_ref()]);
        }
        check_size(size).map(|()| key)
    }

    /// The description, and the item if that does not hold it.
    fn subject(&self) -> Result<String> {
        let WorkItem { task, context, .. } = self.work;
        context.check_kept()?;
        let size = self.work.input_size();
        check_size(size)?;
        let mut text = String::with_capacity(size.min(LONG_RESULT) + 16);
        task.description.fill_into(&mut text, |slot| self.value(slot));
        self.end_section(&text, "Task:\n", || self.own_bytes(&task.description));
        self.check_item()?;
        if let Some(batch) = self.work.batch() {
            batch.add_to(&mut text, task);
        } else if !self.quoted_item.get() && self.work.items().next().is_some() {
            add_section(&mut text, &["Item"], &self.item_text().unwrap_or_default());
            self.end_section(&text, "", || ALL);
        }
        Ok(text)
    }

    /// The item, less what goes to the model as an attachment.
    fn item_text(&self) -> Option<Cow<'a, str>> {
        let slots = self.attachments.iter().flat_map(Template::slots).filter(|slot| slot.doubled);
        self.work.items().next()?.text_without(slots.map(|slot| slot.name))
    }

    fn add_request(&self, prompt: &mut String, gaps: Option<&mut Vec<Gap>>) {
        let run = self.work.run;
        if self.quoted_request.get() {
            return;
        }
        match gaps.filter(|_| run.input.request.len() > LONG_RESULT && run.handlers_have_request()) {
            None => add_section(prompt, &["Request"], &run.input.request),
            Some(gaps) => {
                add_label(prompt, &["Request"]);
                gaps.push(Gap { at: prompt.len(), task_run: None });
            }
        }
    }

    fn value(&self, slot: Slot) -> Option<Cow<'a, str>> {
        let WorkItem { run, task, context, .. } = self.work;
        let mut items = self.work.items().filter(|_| slot.doubled).enumerate();
        if let Some((depth, value)) = items.find_map(|(depth, item)| Some((depth, item.slot(slot.name)?))) {
            self.quoted_item.set(self.quoted_item.get() || depth == 0);
            Some(value)
        } else if let Some(value) =
            self.variables.get(slot.name).filter(|_| run.input.may_name_variable(slot))
        {
            Some(value.into())
        } else if names_previous(slot) {
            self.quoted_previous.set(true);
            Some(context.previous_text().into())
        } else if slot.doubled && slot.name == REQUEST_SLOT {
            self.quoted_request.set(true);
            Some(run.input.request.as_str().into())
        } else {
            let reference = task.reference(slot.name).filter(|_| slot.doubled)?;
            self.quoted_results.borrow_mut().extend(reference.field.is_none().then_some(reference.task));
            self.work.referred(slot.name)?.map_err(|fault| self.fault.set(Some(fault.into()))).ok()
        }
    }
}

fn add_choices(prompt: &mut String, task: &Task) {
    let Some(choices) = task.expects().choices else { return };
    match task.expects().schema {
        Some(_) => add_section(prompt, &["Set \"", &choices.field, "\" to exactly one of"], &choices.listed),
        None => add_section(prompt, &["Answer with exactly one of"], &choices.listed),
    }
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
