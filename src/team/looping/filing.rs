//! A loop's output file: opened before the first item, and given a row for every item, run or not.

use super::source::Items;
use crate::error::{Code, Error, Result};
use crate::host::TaskStatus;
use crate::sink::{Format, Line, Table, Target, Writer};
use crate::task::{Filed, Item, ItemValue, OutputFile, Unit};

pub struct Filing {
    target: Target,
    pub writer: Writer,
}

impl Filing {
    pub async fn open(whole: &Unit<'_>, output: &OutputFile, items: &mut Items) -> Result<Self> {
        let target = whole.choose_target(output).await?;
        let columns = items.columns.take().ok_or_else(|| Error::internal("the columns are gone"))?;
        let declared = whole.task.expects().schema.map(|schema| {
            let object = schema.wire.as_ref().filter(|wire| !wire.wrapped);
            let properties = object.and_then(|wire| wire.json.get("properties")?.as_object());
            properties.into_iter().flat_map(|fields| fields.keys()).map(String::as_str).collect()
        });
        let table = Table::new(Format::of(&target.given)?, columns, declared);
        let file = whole.create_output(output, &target, String::new()).await?;
        Ok(Self { writer: Writer::start(target.clone(), file, table)?, target })
    }

    pub fn add(&mut self, items: &mut Items, item: Item, ending: Ending) {
        let input = match item.value {
            ItemValue::Row(row) => row,
            ItemValue::Listed(_) => items.take_listed(item.index),
        };
        let (status, output, error) = match ending {
            Ending::Result(status, text) => (status, Some(text.to_owned()), None),
            // The budget's own message holds what was spent by then, which depends on timing.
            Ending::Error(error) if error.code == Code::BudgetExceeded => unrun(Some(error.code)),
            Ending::Error(error) => {
                (TaskStatus::without_result(error), None, Some(coded(error.code, &error.message)))
            }
            Ending::Unrun(why) => unrun(why),
        };
        self.writer.add(item.index, Line { input, status, output, error });
    }

    pub async fn close(self, name: &str) -> Result<Filed> {
        let digest = self.writer.close().await?.to_string();
        Ok(Filed { task: name.into(), target: self.target, digest })
    }
}

pub enum Ending<'a> {
    Result(TaskStatus, &'a str),
    Error(&'a Error),
    /// With the kind of failure that stopped the loop, if one did.
    Unrun(Option<Code>),
}

fn unrun(why: Option<Code>) -> (TaskStatus, Option<String>, Option<String>) {
    let message = "The loop stopped before this item was done.";
    (TaskStatus::Skipped, None, Some(why.map_or(message.into(), |code| coded(code, message))))
}

fn coded(code: Code, message: &str) -> String {
    format!("{}: {message}", serde_json::json!(code).as_str().unwrap_or_default())
}
