//! Opens a loop's list, iterable, file or files, checks it against the task's slots, and hands out its items in batches.

mod files;
mod iterable;
mod sample;

use std::collections::VecDeque;

use self::files::Files;
use self::iterable::Iterable;
pub use self::iterable::{Closer, check_executor};
use super::reduce::{Batches, no_such_group};
use crate::core::background;
use crate::core::error::{Code, Error, Result};
use crate::core::ids::TaskRunId;
use crate::core::sample::Picks;
use crate::host::Host;
use crate::host::request::{self, GivenList, JsonItems, ListedItem, OpenList};
use crate::io::rows::{Layout, Reader, Row};
use crate::io::sink::{Format, InputColumns};
use crate::task::{GroupBy, ItemValue, Loop, Source, SourceId, Variables, WorkItem, is_built_in};

const BATCH_ITEMS: usize = 512;
const BATCH_BYTES: usize = 1 << 20;

/// Whether a slot that nothing fills is a mistake.
#[derive(Clone, Copy, PartialEq)]
pub enum Slots {
    AllFilled,
    /// In a dry run, after a handler that did not get to publish its variables.
    SomeToCome,
}

pub struct Items {
    pub id: SourceId,
    /// How many the source has.
    pub available: usize,
    /// How many of those are to run.
    pub total: usize,
    pub picks: Picks,
    /// For an output file: the columns of all the items, and each item of a list as JSON.
    pub columns: Option<InputColumns>,
    has_output_file: bool,
    listed: Vec<String>,
    pub publisher: Option<TaskRunId>,
    /// How many have been handed out.
    pub taken: usize,
    /// The index of the next to be read, which runs ahead of `taken` in a sample.
    read_to: usize,
    /// The latest row with its labels, if they were taken out.
    pub whole_row: Option<Row>,
    batch: VecDeque<ItemValue>,
    supply: Supply,
}

enum Supply {
    List {
        task_run: TaskRunId,
        paths: Vec<String>,
    },
    /// `None` while another thread is reading.
    File(Option<Box<Reader>>),
    Files(Files),
    Iterable(Iterable),
    Batches(Option<Box<Batches>>),
    /// Rows were lost with the error, so no later one would have its right index.
    Broken(Error),
}

impl Items {
    pub async fn open(
        work: &WorkItem<'_>,
        looping: &Loop,
        variables: &Variables,
        filling: Slots,
    ) -> Result<Self> {
        let mut slots: Vec<&str> = work.task.slots().map(|(name, _)| name).collect();
        slots.sort_unstable();
        slots.dedup();
        let is_known = |name: &str| {
            variables.get(name).is_some()
                || is_built_in(name)
                || filling == Slots::SomeToCome
                || work.item_slot(name).is_some()
                || work.task.slots().all(|slot| slot != (name, true))
        };
        let columns = work.task.output_file.as_ref().map(|_| InputColumns::new(&looping.variable));
        let mut items = match &looping.source {
            Source::List(path) => {
                if let Some(name) = slots.iter().find(|name| looping.field(name).is_none() && !is_known(name))
                {
                    return Err(looping.no_such_variable(name));
                }
                let mut paths: Vec<String> =
                    slots.iter().filter_map(|name| looping.field(name)).map(Into::into).collect();
                let mut described = work.task.description.slots().filter(|slot| slot.doubled);
                // A handler sees the whole item, so a stored result is known by all of it.
                let is_keyed_by_item = work.task.member.is_none() && work.run.ctx.lasting_journal().is_some();
                if is_keyed_by_item
                    || work.task.team.is_some()
                    || !described.any(|slot| looping.field(slot.name).is_some())
                {
                    paths.push(String::new());
                }
                Self::open_list(work, looping, path, paths, columns).await?
            }
            Source::Files(globs) => {
                let slots: Vec<_> = slots.iter().map(|&name| (name, is_known(name))).collect();
                let (id, files) = Box::pin(Files::open(work, looping, globs, &slots)).await?;
                let (mut columns, item) = (columns, Row::of_json(r#"{"path":"","name":""}"#.into()));
                columns.iter_mut().try_for_each(|columns| columns.add(&item))?;
                Self { columns, ..Self::new(id, files.paths.len(), Supply::Files(files)) }
            }
            Source::File(path, layout) => {
                let mut layout = layout.clone();
                for name in slots {
                    match looping.field(name) {
                        Some("") => layout.optional.push(name.into()),
                        Some(column) => layout.required.push(column.into()),
                        None if is_known(name) => layout.optional.push(name.into()),
                        None => layout.required.push(name.into()),
                    }
                }
                layout.optional.extend(work.task.group_columns().map(|by| by.path.clone()));
                layout.optional.extend(looping.labels().map(|(field, _)| field.clone()));
                let path = work.input_path(path).await?;
                work.run.executor.locate_input(work, &path).await;
                Box::pin(work.check_same_input(&path)).await?;
                let items = Self::open_file(work, path, layout, columns).await;
                items.inspect_err(|_| work.run.inputs.note_unreadable(work.task_run))?
            }
            Source::Results(_) => return Err(Error::internal("a reduce has no items to open")),
        };
        items.total = items.available.min(looping.limit.unwrap_or(usize::MAX));
        if let Some(size) = looping.sample.filter(|_| !items.is_iterable()) {
            items.choose(size);
        }
        items.has_output_file = items.columns.is_some();
        Ok(items)
    }

    async fn open_list(
        work: &WorkItem<'_>,
        looping: &Loop,
        path: &str,
        mut paths: Vec<String>,
        mut columns: Option<InputColumns>,
    ) -> Result<Self> {
        let field = |by: &GroupBy| looping.field(&by.path).unwrap_or(&by.path).to_owned();
        let mut optional: Vec<_> =
            work.task.group_columns().map(field).filter(|by| !paths.contains(by)).collect();
        optional.extend(looping.labels().map(|(field, _)| field.clone()));
        paths.extend(optional.clone());
        paths.sort_unstable();
        let open = OpenList {
            visit: work.task_run,
            variable: path.into(),
            paths: paths.clone(),
            optional,
            otherwise: given_list(work, path),
        };
        let list = work.run.host().query(open).await.into_json(Code::BadVariable)?;
        let is_absent = |by: &&GroupBy| by.is_field == Some(false) && list.absent.contains(&field(by));
        if let Some(by) = work.task.group_columns().find(is_absent) {
            return Err(no_such_group(&by.path, &work.task.own_name));
        }
        if let Some((field, _)) = looping.labels().find(|(field, must)| *must && list.absent.contains(field))
        {
            return Err(no_such_label(Code::BadVariable, field, path));
        }
        let Some(length) = list.length else {
            let supply = Supply::Iterable(Iterable::new(work.task_run, paths, looping.limit));
            return Ok(Self {
                publisher: list.publisher,
                columns,
                ..Self::new(SourceId::List(list.id), 0, supply)
            });
        };
        let supply = Supply::List { task_run: work.task_run, paths };
        // All copied now, so that the rows do not depend on what handlers have done to the items by then.
        let mut listed = Vec::new();
        while let Some(columns) = columns.as_mut().filter(|_| listed.len() < length) {
            let batch = JsonItems {
                visit: work.task_run,
                from: listed.len(),
                items: BATCH_ITEMS,
                bytes: BATCH_BYTES,
            };
            for json in work.run.host().query(batch).await.into_json(Code::BadVariable)? {
                columns.add(&Row::of_json(json.clone()))?;
                listed.push(json);
            }
        }
        Ok(Self {
            publisher: list.publisher,
            columns,
            listed,
            ..Self::new(SourceId::List(list.id), length, supply)
        })
    }

    /// Reads the whole file once first, so that a broken row is found before anything is paid for.
    async fn open_file(
        work: &WorkItem<'_>,
        path: String,
        mut layout: Layout,
        mut columns: Option<InputColumns>,
    ) -> Result<Self> {
        let (id, snapshot) = work.snapshot_of(path.clone()).await?;
        // A run of version 1 has stored its answers to the cells with their apostrophes.
        let is_former = work.run.ctx.journal.as_ref().is_some_and(|journal| journal.has_former_keys());
        let is_own = matches!(&id, SourceId::File(file) if work.run.files.has_rows(file));
        layout.is_guarded = is_own && !is_former;
        if is_own && !is_former && Format::of(&path).is_ok_and(|format| format == Format::Csv) {
            layout.header.get_or_insert(true);
        }
        let shared = snapshot.clone();
        let must_be_columns = work.task.group_columns().filter(|by| by.is_field == Some(false));
        let column = |path: &str| {
            work.task.looping.as_ref().and_then(|own| own.field(path)).unwrap_or(path).to_owned()
        };
        let mut unseen: Vec<_> = must_be_columns.map(|by| column(&by.path)).collect();
        let labels = work.task.looping.iter().flat_map(|own| own.labels()).filter(|(_, must)| *must);
        let mut labels: Vec<String> = labels.map(|(field, _)| field.clone()).collect();
        let name = work.task.own_name.to_string();
        let (total, notice, reader, columns) = background::blocking(move || -> Result<_> {
            let mut check = Reader::open(&path, shared, &layout)?;
            let total = std::iter::from_fn(|| check.next_row().transpose()).try_fold(0, |n, row| {
                let row = row?;
                unseen.retain(|column| row.field(column).is_none());
                labels.retain(|column| row.field(column).is_none());
                columns.as_mut().map_or(Ok(()), |columns| columns.add(&row)).map(|()| n + 1)
            })?;
            if let Some(column) = unseen.first().filter(|_| total > 0) {
                return Err(no_such_group(column, &name));
            }
            if let Some(column) = labels.first().filter(|_| total > 0) {
                return Err(no_such_label(Code::BadFile, column, &path));
            }
            Ok((total, check.notice(), Box::new(check.restart()?), columns))
        })
        .await??;
        let id = match (id, reader.sheet) {
            (SourceId::File(file), Some(sheet)) => SourceId::Sheet(file, sheet),
            (id, _) => id,
        };
        work.check_partners(&id, &snapshot)?;
        notice.into_iter().for_each(|notice| work.run.host().warn(notice));
        Ok(Self { columns, ..Self::new(id, total, Supply::File(Some(reader))) })
    }

    /// Those of one level of a `reduce`, which have these `indexes`.
    pub(super) fn of_batches(
        id: SourceId,
        batches: Option<Batches>,
        indexes: std::ops::Range<usize>,
    ) -> Self {
        Self { taken: indexes.start, ..Self::new(id, indexes.end, Supply::Batches(batches.map(Box::new))) }
    }

    fn new(id: SourceId, total: usize, supply: Supply) -> Self {
        Self {
            id,
            available: total,
            total,
            picks: Picks::default(),
            read_to: 0,
            whole_row: None,
            columns: None,
            has_output_file: false,
            listed: Vec::new(),
            publisher: None,
            taken: 0,
            batch: VecDeque::new(),
            supply,
        }
    }

    /// An iterable that has not ended counts as one more.
    pub fn remaining(&self) -> usize {
        self.total - self.taken + usize::from(self.is_open())
    }

    /// An item of a list, for its row of the output file.
    pub fn take_listed(&mut self, index: usize) -> Row {
        Row::of_json(match &mut self.supply {
            Supply::Iterable(source) => source.json.pop_front().unwrap_or_default(),
            _ => std::mem::take(&mut self.listed[index]),
        })
    }

    async fn fetch(&mut self, host: &dyn Host) -> Result<VecDeque<ItemValue>> {
        match &mut self.supply {
            Supply::List { task_run, paths } => {
                let batch = request::Items {
                    visit: *task_run,
                    from: self.read_to,
                    items: BATCH_ITEMS,
                    bytes: BATCH_BYTES,
                };
                let items = host.query(batch).await.into_json(Code::BadVariable)?;
                Ok(items.into_iter().map(|item| listed_value(paths, item)).collect())
            }
            Supply::Files(files) => Ok([files.read_next(host).await?].into()),
            Supply::Iterable(source) => source.failure.clone().map_or(Ok(VecDeque::new()), Err),
            Supply::File(slot) => {
                let mut reader = slot.take().ok_or_else(|| Error::internal("the reader is gone"))?;
                let (batch, reader) = background::blocking(move || (read_batch(&mut reader), reader)).await?;
                *slot = Some(reader);
                batch.inspect_err(|error| self.supply = Supply::Broken(error.clone()))
            }
            Supply::Batches(batches) => batches.iter().map(|batches| batches.get(self.taken)).collect(),
            Supply::Broken(error) => Err(error.clone()),
        }
    }
}

fn no_such_label(code: Code, field: &str, source: &str) -> Error {
    Error::new(
        code,
        format!("No row of \"{source}\" has \"{field}\", which the evaluation names. Check its spelling."),
    )
}

fn listed_value(paths: &[String], item: ListedItem) -> ItemValue {
    ItemValue::Listed(match item {
        ListedItem::Texts(texts) => {
            Ok(paths.iter().zip(texts).filter_map(|(path, text)| Some((path.clone(), text?))).collect())
        }
        ListedItem::Fault(why) => Err(why),
    })
}

/// What `name` stands for in an outer team's item or in an earlier result.
fn given_list(work: &WorkItem, name: &str) -> Option<GivenList> {
    if let Some(json) = work.item_slot(name) {
        return Some(GivenList { json: json.into(), publisher: None });
    }
    let (json, task) = (work.referred(name)?.ok()?.into(), work.task.reference(name)?.task);
    let publisher = work.context.earlier.iter().rfind(|earlier| earlier.task == task);
    Some(GivenList { json, publisher: publisher.map(|earlier| earlier.task_run) })
}

fn read_batch(reader: &mut Reader) -> Result<VecDeque<ItemValue>> {
    let (mut batch, mut bytes) = (VecDeque::with_capacity(BATCH_ITEMS), 0);
    while batch.len() < BATCH_ITEMS
        && bytes < BATCH_BYTES
        && let Some(row) = reader.next_row()?
    {
        bytes += row.size();
        batch.push_back(ItemValue::Row(row));
    }
    Ok(batch)
}
