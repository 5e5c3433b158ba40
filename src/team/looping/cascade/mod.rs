//! A loop whose task, or a step of whose team, has a cascade.
//!
//! Rows run until they reach that task, and are set aside. When a window of them has gathered, the learner
//! picks rows for the model, round by round. Each round is a wave of rows that go back into the loop's pool.

mod tally;
mod window;

use std::collections::{BTreeMap, VecDeque};
use std::rc::Rc;

use indexmap::IndexMap;

use self::tally::Tally;
use self::window::{Progress, Window};
use crate::cascade::Cascade;
use crate::core::error::Result;
use crate::host::{AnsweredBy, CascadeReport};
use crate::task::{Arrivals, Attempt, CascadeOption, Task, WorkItem};

/// The chance that the promise fails, over all of a task's windows.
const RISK: f64 = 0.05;
const MOST_ROWS: usize = 100_000;
const FEWEST_ROWS: usize = 250;
const MOST_BYTES: usize = 400 << 20;
/// What a row holds besides its prompt, and what the run of a row's team does.
const ROW_BYTES: usize = 2 << 10;
const TEAM_BYTES: usize = 12 << 10;
/// The size of so many rows says how many a window can hold.
const MEASURED_ROWS: usize = 32;

pub struct Cascades<'a> {
    whole: &'a WorkItem<'a>,
    pub arrivals: Rc<Vec<Arrivals>>,
    /// In the order of `arrivals`.
    tasks: Vec<TaskCascade<'a>>,
    /// By index.
    set_aside: BTreeMap<usize, Attempt<'a>>,
    wave: VecDeque<Attempt<'a>>,
    /// No item from this index on is taken until the earlier ones have ended.
    pub window_end: usize,
    window_rows: Option<usize>,
}

struct TaskCascade<'a> {
    task: &'a Task,
    option: &'a CascadeOption,
    /// `None` while it is at work on another thread.
    learner: Option<Cascade>,
    window: Option<Window>,
    windows_opened: usize,
    risk_left: f64,
    tally: Tally,
}

impl<'a> Cascades<'a> {
    pub fn of(whole: &'a WorkItem<'a>) -> Option<Box<Self>> {
        let cascade = |task: &'a Task| {
            let option = task.cascade.as_deref()?;
            let learner = Some(Cascade::new(option.agreement, option.seed));
            let tally = Tally::default();
            Some(TaskCascade {
                task,
                option,
                learner,
                window: None,
                windows_opened: 0,
                risk_left: RISK,
                tally,
            })
        };
        let tasks: Vec<_> =
            [whole.task].into_iter().chain(whole.task.all_steps()).filter_map(cascade).collect();
        let arrivals = |one: &TaskCascade| Arrivals {
            task: one.task.id,
            waiting: Default::default(),
            answered_by: Default::default(),
        };
        (!tasks.is_empty()).then(|| {
            Box::new(Self {
                whole,
                arrivals: Rc::new(tasks.iter().map(arrivals).collect()),
                tasks,
                set_aside: BTreeMap::new(),
                wave: VecDeque::new(),
                window_end: MEASURED_ROWS,
                window_rows: None,
            })
        })
    }

    pub fn set_aside(&mut self, attempt: Attempt<'a>) {
        self.set_aside.insert(attempt.work.index(), attempt);
    }

    pub fn wave_size(&self) -> usize {
        self.wave.len()
    }

    pub fn unfinished(&self) -> usize {
        self.wave.len() + self.set_aside.len()
    }

    pub fn next_of_wave(&mut self) -> Option<Attempt<'a>> {
        self.wave.pop_front()
    }

    pub fn take_unfinished(&mut self) -> Vec<Attempt<'a>> {
        self.wave.drain(..).chain(std::mem::take(&mut self.set_aside).into_values()).collect()
    }

    /// Call it when nothing is under way. Says whether there are items to start.
    ///
    /// While a batch `has_rows_out`, some have yet to arrive, and a window without them would be another in the next call.
    pub async fn advance(&mut self, has_more_items: bool, has_rows_out: bool) -> Result<bool> {
        if self.window_rows.is_none() {
            self.window_end = *self.window_rows.insert(self.rows_that_fit());
            if has_more_items {
                return Ok(true);
            }
        }
        loop {
            // A later task's rows come from the open window of an earlier one, so that goes first.
            let open = self.tasks.iter().position(|one| one.window.is_some());
            let due = || self.arrivals.iter().position(|arrivals| !arrivals.waiting.borrow().is_empty());
            let Some(at) = open.or_else(due) else { break };
            if open.is_none() && has_rows_out {
                return Ok(false);
            }
            match self.tasks[at].advance(self.whole, &self.arrivals[at], !has_more_items).await? {
                Progress::Wave(rows) => {
                    self.wave.extend(rows.iter().filter_map(|row| self.set_aside.remove(row)))
                }
                Progress::PutOff => return Ok(false),
                Progress::Closed => {}
            }
            if !self.wave.is_empty() {
                return Ok(true);
            }
        }
        self.window_end += self.window_rows.unwrap_or(MOST_ROWS);
        Ok(has_more_items)
    }

    fn rows_that_fit(&self) -> usize {
        let waiting = self
            .arrivals
            .iter()
            .map(|one| one.waiting.borrow().iter().map(|ticket| ticket.size).sum::<usize>());
        let own = if self.whole.task.team.is_some() { TEAM_BYTES } else { ROW_BYTES };
        let row = own + waiting.sum::<usize>() / self.set_aside.len().max(1);
        (MOST_BYTES / row).clamp(FEWEST_ROWS, MOST_ROWS)
    }

    /// The output file's columns for [`Self::take_answered_by`].
    pub fn columns(&self) -> Vec<String> {
        let name = |task: &Task| match task
            .name
            .strip_prefix(&self.whole.task.name)
            .and_then(|rest| rest.get(1..))
        {
            Some(step) => format!("{step}.answered_by"),
            None => "answered_by".into(),
        };
        self.tasks.iter().map(|one| name(one.task)).collect()
    }

    pub fn take_answered_by(&self, row: usize) -> Vec<Option<AnsweredBy>> {
        self.arrivals.iter().map(|arrivals| arrivals.answered_by.borrow_mut().remove(&row)).collect()
    }

    pub fn reports(&mut self) -> IndexMap<String, CascadeReport> {
        let report = |(one, arrivals): (&mut TaskCascade, &Arrivals)| {
            one.close();
            one.tally.add(&arrivals.waiting.take(), None);
            (one.task.name.clone(), one.tally.report(&one.option.classes))
        };
        self.tasks.iter_mut().zip(self.arrivals.iter()).map(report).collect()
    }
}

impl TaskCascade<'_> {
    async fn advance(
        &mut self,
        whole: &WorkItem<'_>,
        arrivals: &Arrivals,
        is_last: bool,
    ) -> Result<Progress> {
        let journal = whole.run.ctx.journal.as_deref();
        let window = match &mut self.window {
            Some(window) => window,
            none => {
                self.windows_opened += 1;
                // However many windows come, their risks add up to no more than the whole.
                let risk = self.risk_left / if is_last { 1.0 } else { (self.windows_opened + 1) as f64 };
                self.risk_left -= risk;
                let tickets = arrivals.waiting.take();
                none.insert(Window::open(
                    tickets,
                    self.task.cascade_identity(self.option),
                    risk,
                    is_last,
                    journal,
                )?)
            }
        };
        let progress = window.advance(&mut self.learner, journal).await?;
        if let Progress::Closed = progress {
            self.close();
        }
        Ok(progress)
    }

    fn close(&mut self) {
        if let Some(window) = self.window.take() {
            self.tally.add(&window.tickets, window.verdict());
        }
    }
}
