//! Hands out a loop's items one by one, passing over those that are not in its sample.

use std::rc::Rc;

use super::{Items, Supply};
use crate::core::background;
use crate::core::error::{Error, Result};
use crate::core::sample::Picks;
use crate::host::{HostRequest, WorkId};
use crate::task::{Item, ItemValue, Loop, Output, Sampled, WorkItem};

const PASSED_PER_TURN: usize = 1024;

impl Items {
    /// For a source whose length is known.
    pub(super) fn choose(&mut self, size: usize) {
        let available = self.available;
        (self.picks, self.total) = (Picks::of_sample(size, available), size.min(available));
        if let Supply::Files(files) = &mut self.supply {
            let picked =
                files.paths.by_ref().enumerate().filter(|(at, _)| self.picks.place_of(*at).is_some());
            files.paths = picked.map(|(_, path)| path).collect::<Vec<_>>().into_iter();
        }
    }

    /// The next item of the loop `whole`. There must be one remaining, which is not awaited.
    pub async fn take(&mut self, whole: &WorkItem<'_>, looping: &Rc<Loop>) -> Result<Item> {
        let (place, has_others) = (self.taken, self.total > 1 || self.is_iterable());
        let index = self.picks.index_at(place);
        let item = |index, value| Item {
            index,
            has_others,
            looping: looping.clone(),
            value,
            sampled: None,
            cascades: None,
        };
        let item = if self.picks.is_sample() {
            Box::pin(self.pass_over(whole, item)).await?
        } else {
            let value = self.read(whole).await?;
            item(index, self.withhold(looping, value))
        };
        self.taken += 1;
        if looping.withheld.is_some() && self.picks.is_sample() && whole.run.inner.is_none() {
            let row = self.whole_row.as_ref().map(|row| row.json()).or_else(|| item.value.json());
            let work_id = WorkId { item: Some(index), ..whole.id() };
            whole.run.host().notify(HostRequest::SampledItem { work_id, row, available: self.available });
        }
        Ok(item)
    }

    /// Reads up to the next item of the sample.
    async fn pass_over(
        &mut self,
        whole: &WorkItem<'_>,
        item: impl Fn(usize, ItemValue) -> Item,
    ) -> Result<Item> {
        let (place, index) = (self.taken, self.picks.index_at(self.taken));
        // These supply only the sample's items.
        if matches!(self.supply, Supply::Files(_) | Supply::Iterable(_)) {
            self.read_to = index;
        }
        let is_partner = |output: &Output| matches!(output, Output::Items(other) if other.source == self.id);
        let is_paired = whole.context.earlier.iter().any(|earlier| is_partner(&earlier.output));
        loop {
            let at = self.read_to;
            let mut item = item(at, self.read(whole).await?);
            item.value = self.withhold(&item.looping, item.value);
            let passed = whole.count_equals(&item, at == index, is_paired);
            if at == index {
                return Ok(Item { sampled: Some(Rc::new(Sampled { place, passed })), ..item });
            }
            if at.is_multiple_of(PASSED_PER_TURN) {
                background::yield_now().await;
            }
        }
    }

    async fn read(&mut self, whole: &WorkItem<'_>) -> Result<ItemValue> {
        if self.batch.is_empty() {
            self.batch = Box::pin(self.fetch(whole.run.host())).await?;
        }
        let value = self.batch.pop_front().ok_or_else(|| Error::internal("no item is left"))?;
        self.read_to += 1;
        Ok(value)
    }

    /// Takes an evaluation's labels out of a file's row. The host does so for a list's item.
    fn withhold(&mut self, looping: &Loop, value: ItemValue) -> ItemValue {
        match (value, &looping.withheld) {
            (ItemValue::Row(row), Some(withheld)) => {
                ItemValue::Row(self.whole_row.insert(row).without(&withheld.fields))
            }
            (value, _) => value,
        }
    }
}
