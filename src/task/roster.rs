//! What a run remembers of its tasks from call to call. A stored answer's key holds no task's name, so this
//! keeps tasks with the same description apart, and makes a `redo` follow a task that is renamed.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Task;
use crate::core::error::{Error, Result};
use crate::core::key::Key;
use crate::store::journal::Journal;

/// The tasks that a call is to do again.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct Redo {
    tasks: Vec<String>,
    /// Tells this call from every other. Each of its leaders has the same.
    call: String,
}

#[derive(Clone, Default, Deserialize, PartialEq, Serialize)]
pub struct Roster {
    /// By a digest of a description: the latest name of each model's task that has had it.
    twins: BTreeMap<String, Vec<String>>,
    /// The call that last asked for each task to be done again. It is part of that task's keys from then
    /// on, so a later call finds the new results, and finishes them if that call did not.
    pub redone: BTreeMap<String, String>,
    /// By name, a task's position in its list of `twins`, unless that is 0.
    #[serde(skip)]
    ranks: BTreeMap<String, u64>,
}

impl Roster {
    pub async fn open(journal: &Journal, tasks: &[&Task], redo: Option<Redo>) -> Result<Self> {
        let key = journal.root.with(["roster"]);
        let stored = journal.find(key)?.map(|found| serde_json::from_str(&found.text));
        let stored: Self = stored.transpose().map_err(Error::internal)?.unwrap_or_default();
        let answered = tasks.iter().filter(|task| task.member.is_some() && !task.is_variant);
        let mut roster = stored.update(answered.map(|task| (&*task.name, task.description.text())));
        // A file commits its records in order, so there only a redo must be safe before the work begins.
        let must_last = redo.is_some() || journal.file().is_none();
        if let Some(Redo { tasks: names, call }) = redo {
            let named = tasks.iter().filter(|task| names.contains(&task.name));
            let steps = named.flat_map(|task| task.all_steps()).map(|step| step.name.clone());
            roster.redone.extend(steps.chain(names.iter().cloned()).map(|name| (name, call.clone())));
        }
        if roster.twins != stored.twins || roster.redone != stored.redone {
            journal.put(key, serde_json::to_string(&roster).map_err(Error::internal)?, None);
            if must_last {
                journal.flush().await?;
            }
        }
        Ok(roster)
    }

    /// Tells the task from the others with its description, in this call and in later ones.
    pub fn rank(&self, name: &str) -> u64 {
        self.ranks.get(name).copied().unwrap_or_default()
    }

    /// The roster for today's `tasks`, each a name and a description.
    fn update<'a>(&self, tasks: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let mut by_description: HashMap<&str, Vec<&str>> = HashMap::new();
        tasks.for_each(|(name, description)| by_description.entry(description).or_default().push(name));
        let mut next = self.clone();
        for (description, names) in by_description {
            let known = next.twins.entry(Key::ROOT.with([description]).to_string()).or_default();
            for (rank, name) in ranks(known, &names).into_iter().zip(names) {
                known.resize(known.len().max(rank + 1), String::new());
                let former = std::mem::replace(&mut known[rank], name.into());
                match self.redone.get(&former) {
                    Some(call) => next.redone.insert(name.into(), call.clone()),
                    None if former.is_empty() => None,
                    None => next.redone.remove(name),
                };
                next.ranks.extend((rank > 0).then(|| (name.into(), rank as u64)));
            }
        }
        next
    }
}

/// The position of each of `names` among the `known`. A new name takes that of a name that has gone.
fn ranks(known: &[String], names: &[&str]) -> Vec<usize> {
    let positions: HashMap<&str, usize> = known.iter().map(String::as_str).zip(0..).collect();
    // Unnamed tasks are named by position, so an insertion passes their names from one to the next.
    if known.len() == names.len() && names.iter().any(|name| !positions.contains_key(name)) {
        return (0..names.len()).collect();
    }
    let taken: HashSet<usize> = names.iter().filter_map(|name| positions.get(name).copied()).collect();
    let mut free = (0..).filter(|rank| !taken.contains(rank));
    names.iter().filter_map(|name| positions.get(name).copied().or_else(|| free.next())).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn twins_keep_their_ranks_when_they_are_moved_renamed_added_or_removed() {
        let known = ["a", "b"].map(String::from);
        let cases: [(&[&str], &[usize]); 4] =
            [(&["b", "a"], &[1, 0]), (&["b", "c"], &[0, 1]), (&["c", "a", "b"], &[2, 0, 1]), (&["b"], &[1])];
        cases.into_iter().for_each(|(names, expected)| assert_eq!(ranks(&known, names), expected));
    }

    #[test]
    fn a_redo_follows_its_task_to_a_new_name() {
        let mut roster = Roster::default().update([("task_1", "x"), ("task_2", "y")].into_iter());
        roster.redone.insert("task_2".into(), "call".into());
        let swapped = roster.update([("task_1", "y"), ("task_2", "x")].into_iter());
        assert_eq!(swapped.redone, [("task_1".into(), "call".into())].into());
    }
}
