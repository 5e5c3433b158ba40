//! The items that a loop did not reach. Each still gets its row, with its result if an earlier call stored one.
//! An iterable is not read any further, since it may never end.

use super::LoopRun;
use crate::core::background;
use crate::core::error::Result;
use crate::task::Variables;

const LOOKED_UP_TOGETHER: usize = 64;
/// With knowledge, looking an item up may cost a call for its embedding.
const MOST_VAIN_SEARCHES: usize = 1000;

impl LoopRun<'_> {
    pub(super) async fn file_the_rest(&mut self, variables: &Variables) -> Result<()> {
        if self.sink.is_none() || self.items.remaining() == 0 || self.items.is_iterable() {
            return Ok(());
        }
        let executor = &self.whole.run.executor;
        let known_end = executor.end_of_stored(self.whole).await.map(|end| self.items.picks.before(end));
        let reach = if self.whole.task.recall.is_some() { MOST_VAIN_SEARCHES } else { usize::MAX };
        let mut last_found = self.items.taken;
        while self.items.remaining() > 0 {
            let end = known_end.unwrap_or(last_found.saturating_add(reach)).min(self.items.total);
            if self.items.taken >= end {
                let item = self.take().await?;
                self.skip(item.index);
            } else {
                let mut items = Vec::new();
                for _ in 0..LOOKED_UP_TOGETHER.min(end - self.items.taken) {
                    items.extend(self.next().await?);
                }
                for (work, outcome) in executor.look_up(items, variables).await {
                    last_found = if outcome.is_some() { work.place() } else { last_found };
                    self.record(work, outcome);
                }
            }
            background::yield_now().await;
        }
        Ok(())
    }
}
