//! Looks at stored runs without changing the store, also while they are going.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use rusqlite::{Connection, Row};
use serde::{Deserialize, Serialize};

use super::{FORMAT, Key, in_store, lock};
use crate::core::error::Result;
use crate::store::database::{self, damaged};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct StoredRun {
    #[serde(skip)]
    id: i64,
    run_id: String,
    #[cfg_attr(test, ts(type = "RunStatus | 'running' | 'interrupted'"))]
    status: String,
    started_ms: f64,
    updated_ms: f64,
    usd: Option<f64>,
}

/// How a task run or an item ended in the latest call.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct StoredUnit {
    item: Option<u32>,
    text: String,
    /// Each is the JSON of a `StoredResult`, and adds to the one before.
    accounts: Vec<String>,
    /// By id: the earlier prompt that its own refers to, if it is the first to.
    shared_texts: BTreeMap<String, String>,
    #[serde(skip)]
    shared_prompt: Option<Key>,
}

type Inputs = BTreeMap<usize, Vec<String>>;

pub struct LatestCall {
    pub run: StoredRun,
    /// The JSON of a `StoredTask` for each of the plan's tasks.
    pub tasks: String,
    /// By task run, a loop's items before its own end.
    pub units: Vec<StoredUnit>,
    /// By task run: the JSON of lists of a loop's `[index, item]`.
    pub inputs: Inputs,
}

/// The latest to change comes first.
pub fn runs(path: &Path) -> Result<Vec<StoredRun>> {
    look(path, |connection| {
        let mut runs = select_runs(connection, None)?;
        runs.iter_mut().try_for_each(|run| check_pulse(connection, path, run))?;
        Ok(runs)
    })
}

pub fn latest_call(path: &Path, run_id: &str) -> Result<Option<LatestCall>> {
    look(path, |connection| {
        let snapshot = connection.unchecked_transaction()?;
        let Some(mut run) = select_runs(&snapshot, Some(run_id))?.pop() else { return Ok(None) };
        let (tasks, after) =
            snapshot.query_row("SELECT tasks, earlier_record FROM runs WHERE id = ?", [run.id], |row| {
                Ok((row.get(0)?, row.get(1)?))
            })?;
        let (units, inputs) = select_units(&snapshot, run.id, after)?;
        drop(snapshot);
        check_pulse(connection, path, &mut run)?;
        Ok(Some(LatestCall { run, tasks, units, inputs }))
    })
}

pub(super) fn look<T: Default>(path: &Path, read: impl Fn(&Connection) -> Result<T>) -> Result<T> {
    database::look(path, &FORMAT, read).map(Option::unwrap_or_default).map_err(|error| in_store(path, error))
}

fn select_runs(connection: &Connection, only: Option<&str>) -> Result<Vec<StoredRun>> {
    let mut select = connection.prepare(
        "SELECT id, name, status, started_ms, updated_ms, usd FROM runs
         WHERE ?1 IS NULL OR name = ?1 ORDER BY updated_ms DESC, id DESC",
    )?;
    let runs = select.query_map([only], |row| {
        Ok(StoredRun {
            id: row.get(0)?,
            run_id: row.get(1)?,
            status: row.get(2)?,
            started_ms: row.get(3)?,
            updated_ms: row.get(4)?,
            usd: row.get(5)?,
        })
    })?;
    Ok(runs.collect::<Result<_, _>>()?)
}

/// A process that dies leaves its run stored as running, with the lock free.
fn check_pulse(connection: &Connection, path: &Path, run: &mut StoredRun) -> Result<()> {
    if run.status == "running" && !lock::is_held(path, &run.run_id)? {
        // The lock is also free if the run has ended since it was read.
        let mut unchanged = connection
            .prepare("SELECT 1 FROM runs WHERE id = ? AND status = 'running' AND updated_ms = ?")?;
        if unchanged.exists((run.id, run.updated_ms))? {
            run.status = "interrupted".into();
        }
    }
    Ok(())
}

fn select_units(connection: &Connection, run: i64, after_record: i64) -> Result<(Vec<StoredUnit>, Inputs)> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct StoredResult {
        #[serde(rename = "visit")]
        task_run: usize,
        shared_prompt: Option<SharedPrompt>,
        #[serde(default, rename = "inputs")]
        has_inputs: bool,
    }
    #[derive(Deserialize)]
    struct SharedPrompt {
        id: Key,
    }
    let parse = |json: &str| serde_json::from_str::<StoredResult>(json).map_err(damaged);
    let mut units = BTreeMap::<_, StoredUnit>::new();
    let mut inputs = Inputs::new();
    let mut add = |row: &Row| -> Result<()> {
        let (item, account): (Option<u32>, String) = (row.get(0)?, row.get(3)?);
        let StoredResult { task_run, shared_prompt, has_inputs } = parse(&account)?;
        if has_inputs {
            inputs.entry(task_run).or_default().push(row.get(1)?);
            return Ok(());
        }
        let unit = units.entry((task_run, item.is_none(), item)).or_default();
        unit.item = item;
        if let Some(text) = row.get(1)? {
            unit.text = text;
        }
        let replayed: Option<String> = row.get(2)?;
        let of_replayed =
            replayed.as_deref().map(parse).transpose()?.and_then(|account| account.shared_prompt);
        unit.shared_prompt = shared_prompt.or(of_replayed).map(|shared| shared.id).or(unit.shared_prompt);
        unit.accounts.extend(replayed.into_iter().chain([account]));
        Ok(())
    };
    let mut select = connection.prepare(
        "SELECT item, text, NULL, details FROM records WHERE run = ?1 AND id > ?2 AND task IS NOT NULL
         UNION ALL
         SELECT outcomes.item, coalesce(outcomes.text, records.text), records.details, outcomes.details
         FROM outcomes LEFT JOIN records ON records.id = outcomes.record WHERE outcomes.run = ?1",
    )?;
    let mut rows = select.query((run, after_record))?;
    while let Some(row) = rows.next()? {
        add(row)?;
    }
    let mut units: Vec<_> = units.into_values().collect();
    add_shared_texts(connection, run, &mut units)?;
    Ok((units, inputs))
}

fn add_shared_texts(connection: &Connection, run: i64, units: &mut [StoredUnit]) -> Result<()> {
    let mut first_users = HashMap::new();
    for unit in units {
        if let Some(key) = unit.shared_prompt {
            first_users.entry(key).or_insert(unit);
        }
    }
    let mut select = connection.prepare("SELECT key, text FROM records WHERE run = ? AND task IS NULL")?;
    let mut rows = select.query([run])?;
    while !first_users.is_empty()
        && let Some(row) = rows.next()?
    {
        let key = Key(row.get(0)?);
        if let Some(unit) = first_users.remove(&key) {
            unit.shared_texts.insert(key.to_string(), row.get(1)?);
        }
    }
    Ok(())
}
