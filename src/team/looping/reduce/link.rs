//! Checks each `reduce` of a team, and tells the loop that it names.

use std::collections::HashMap;

use crate::core::error::{Error, Result};
use crate::task::{GroupBy, Reducer, Task};
use crate::team::references::{TEXT, declares};

pub fn link(tasks: &mut [Task], positions: &HashMap<String, usize>) -> Result<()> {
    for at in 0..tasks.len() {
        let Some(reduce) = tasks[at].reduce() else { continue };
        let refuse = |why: String| Error::option(format!("Task \"{}\": {why}", tasks[at].own_name));
        let is_loop = |&of: &usize| tasks[of].looping.is_some() && tasks[of].reduce().is_none();
        let Some(of) = positions.get(&reduce.of).copied().filter(is_loop) else {
            return Err(refuse(format!("reduce names \"{}\", which is not a loop of this team.", reduce.of)));
        };
        let group_by = reduce.group_by.as_ref().map(|path| group_by(&tasks[of], path)).transpose();
        let reducer = Reducer { task: tasks[at].id, group_by: group_by.map_err(refuse)? };
        tasks[of].reducers.push(reducer);
    }
    Ok(())
}

/// A name that the results lack may be a column, unless it begins with a step or a field that they have.
fn group_by(task: &Task, path: &str) -> std::result::Result<GroupBy, String> {
    let leads_into_result = path.split_once('.').is_some_and(|(first, _)| declares(task, first) == Ok(true));
    let declared = declares(task, path);
    let within = path
        .rmatch_indices('.')
        .map(|(dot, _)| &path[..dot])
        .find(|parent| declared == Ok(false) && declares(task, parent) == Ok(true));
    let is_plain_text = task.member.is_some() && task.expects().schema.is_none();
    let is_field = match declared {
        Ok(false) if is_plain_text && path != TEXT => Some(false),
        Ok(is_declared) => is_declared.then_some(true),
        Err(_) if path == TEXT => None,
        Err(fields) if leads_into_result => {
            let (task, fields) = (&task.own_name, fields.join(", "));
            return Err(format!("groupBy names \"{path}\", which \"{task}\" lacks. There it has {fields}."));
        }
        Err(_) => Some(false),
    };
    // A step that no route reaches leaves every row without a value, which is no mistake.
    let is_field = is_field.or(leads_into_result.then_some(true));
    Ok(GroupBy { path: path.into(), is_field, within: within.map(Into::into) })
}
