//! Turns one level's lines into the batches of its calls.

use super::cut::Cutter;
use crate::core::error::Result;
use crate::store::spool::{Spool, Spooled};

/// The bytes that a prompt has left for lines.
#[derive(Clone, Copy)]
pub struct Room {
    pub bytes: usize,
    /// How often the prompt holds its group's value.
    pub mentions: usize,
}

pub struct Level {
    /// The batches of the groups that need several calls.
    pub batches: Spool,
    /// The next level's lines. One that was left over is there already.
    pub answers: Spool,
    /// Some batch is larger than the room.
    pub overflows: bool,
}

/// The group that is being cut.
struct Open {
    name: String,
    room: usize,
    cutter: Cutter,
    is_cut: bool,
}

impl Level {
    /// A group that fits in one batch goes to `finals`. It blocks.
    pub fn of(lines: &Spool, room: Room, of_answers: bool, finals: &Spool) -> Result<Self> {
        let mut level = Self { batches: Spool::new()?, answers: Spool::new()?, overflows: false };
        let mut open: Option<Open> = None;
        lines.in_order(|line| {
            if let Some(ended) = open.take_if(|open| open.name != line.group) {
                level.close(ended, of_answers, finals)?;
            }
            let open = open.get_or_insert_with(|| {
                let room = room.bytes.saturating_sub(room.mentions * line.group.len());
                let cutter = Cutter::new(room, if of_answers { 2 } else { 1 });
                Open { name: line.group.clone(), room, cutter, is_cut: false }
            });
            open.cutter.push(line);
            while let Some(batch) = open.cutter.full_batch() {
                open.is_cut = true;
                let batch = level.join(batch, open.room);
                level.batches.add(&batch)?;
            }
            Ok(())
        })?;
        open.map_or(Ok(()), |ended| level.close(ended, of_answers, finals)).map(|()| level)
    }

    fn close(&mut self, open: Open, of_answers: bool, finals: &Spool) -> Result<()> {
        let rest = open.cutter.rest();
        if let ([only], true) = (&rest[..], of_answers && open.is_cut) {
            return self.answers.add(only);
        }
        let batch = self.join(rest, open.room);
        match open.is_cut {
            true => self.batches.add(&batch),
            // Its place is of no more use, and says instead what its lines are.
            false => finals.add(&Spooled { place: usize::from(of_answers), ..batch }),
        }
    }

    fn join(&mut self, lines: Vec<Spooled>, room: usize) -> Spooled {
        let add = |all: Spooled, line: Spooled| Spooled {
            items: all.items + line.items,
            text: all.text + "\n" + &line.text,
            ..all
        };
        let batch = lines.into_iter().reduce(add).unwrap_or_default();
        self.overflows |= batch.text.len() > room;
        batch
    }
}
