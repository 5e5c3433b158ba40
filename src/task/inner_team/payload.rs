//! What a worker needs to run a work item's team, whose prompts it writes itself.

use std::rc::Rc;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{StepKeys, TeamProgress};
use crate::core::ids::{TaskId, TaskRunId};
use crate::io::files::MatchedFile;
use crate::io::rows::Row;
use crate::task::{Context, Earlier, ExecutionState, ItemValue, Output, WorkItem};

#[derive(Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct TeamPayload {
    keys: Option<Rc<StepKeys>>,
    item: Option<SentItem>,
    earlier: Vec<SentResult>,
    previous: Option<TaskRunId>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
enum SentItem {
    /// With its text, if that is not its JSON.
    Row(String, Option<String>),
    Listed(Result<Vec<(String, String)>, String>),
    File(Arc<MatchedFile>),
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
struct SentResult {
    #[serde(rename = "visit")]
    task_run: TaskRunId,
    task: TaskId,
    name: Rc<str>,
    text: Rc<str>,
    /// If they are not in its text.
    fields: Option<Rc<str>>,
    is_partner: bool,
    only_if_quoted: bool,
}

impl TeamPayload {
    pub(in crate::task) fn of(work: &WorkItem, state: &ExecutionState) -> Self {
        let item = work.item.as_ref().map(|item| match &item.value {
            ItemValue::Listed(fields) => SentItem::Listed(fields.clone()),
            ItemValue::File(file) => SentItem::File(file.clone()),
            // A team reduces nothing.
            ItemValue::Batch(_) => SentItem::Listed(Ok(Vec::new())),
            ItemValue::Row(row) => {
                let (json, text) = (row.json(), row.text());
                let text = (text != json).then(|| text.into());
                SentItem::Row(json, text)
            }
        });
        let earlier = work.context.earlier.iter().map(|earlier| SentResult {
            task_run: earlier.task_run,
            task: earlier.task,
            name: earlier.name.clone(),
            text: earlier.output.text().into(),
            fields: work.fields_of(earlier),
            is_partner: earlier.is_partner,
            only_if_quoted: earlier.only_if_quoted,
        });
        let keys = state.team.as_ref().and_then(|progress| progress.keys.clone());
        Self { keys, item, earlier: earlier.collect(), previous: work.context.previous }
    }

    /// Makes `work` and its `state` as the leader had them.
    pub(in crate::task) fn unpack(self, work: &mut WorkItem, state: &mut ExecutionState) {
        if let Some((item, sent)) = work.item.as_mut().zip(self.item) {
            item.value = match sent {
                SentItem::Row(json, text) => ItemValue::Row(Row::of_json_and_text(json, text)),
                SentItem::File(file) => ItemValue::File(file),
                SentItem::Listed(fields) => ItemValue::Listed(fields),
            };
        }
        let earlier = self.earlier.into_iter().map(|sent| Earlier {
            task_run: sent.task_run,
            task: sent.task,
            name: sent.name,
            output: Output::new(sent.text, sent.fields),
            is_partner: sent.is_partner,
            only_if_quoted: sent.only_if_quoted,
            known_digest: None,
        });
        work.context = Context { earlier: earlier.collect(), previous: self.previous };
        state.team = Some(Box::new(TeamProgress { keys: self.keys, ..TeamProgress::default() }));
    }
}
