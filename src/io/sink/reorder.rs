//! Puts rows in input order. Those behind a slow one wait in memory and then on the disk, so the loop need not.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};

use super::{Line, Target};
use crate::host::TaskStatus;
use crate::io::rows::Row;

const MOST_IN_MEMORY: usize = 4 << 20;

enum Waiting {
    Unfinished,
    InMemory(Box<Line>),
    OnDisk { status: TaskStatus, start: u64, length: u32 },
}

pub struct Reorder {
    target: Target,
    /// The index of the first in `waiting`.
    first: usize,
    waiting: VecDeque<Waiting>,
    in_memory: usize,
    /// A file with no name, and how much of it is in use.
    overflow: Option<(File, u64)>,
}

impl Reorder {
    pub fn new(target: Target) -> Self {
        Self { target, first: 0, waiting: VecDeque::new(), in_memory: 0, overflow: None }
    }

    pub fn put(&mut self, index: usize, line: Line) -> io::Result<()> {
        let at = index - self.first;
        if at >= self.waiting.len() {
            self.waiting.resize_with(at + 1, || Waiting::Unfinished);
        }
        self.waiting[at] = if at == 0 || self.in_memory < MOST_IN_MEMORY {
            self.in_memory += line.size();
            Waiting::InMemory(Box::new(line))
        } else {
            self.store(&line)?
        };
        Ok(())
    }

    /// The next row, if it has ended.
    pub fn take(&mut self) -> io::Result<Option<Line>> {
        let line = match self.waiting.pop_front_if(|next| !matches!(next, Waiting::Unfinished)) {
            Some(Waiting::InMemory(line)) => {
                self.in_memory -= line.size();
                *line
            }
            Some(Waiting::OnDisk { status, start, length }) => self.load(status, start, length)?,
            _ => return Ok(None),
        };
        self.first += 1;
        if self.waiting.is_empty() {
            self.overflow = None;
        }
        Ok(Some(line))
    }

    fn store(&mut self, line: &Line) -> io::Result<Waiting> {
        let bytes = serde_json::to_vec(&(
            line.input.json(),
            &line.output,
            &line.error,
            &line.answered_by,
            &line.sources,
        ))?;
        let length = u32::try_from(bytes.len()).map_err(io::Error::other)?;
        let (file, end) = match &mut self.overflow {
            Some(overflow) => overflow,
            none => none.insert((self.target.scratch()?, 0)),
        };
        let start = file.seek(SeekFrom::Start(*end))?;
        file.write_all(&bytes)?;
        *end += u64::from(length);
        Ok(Waiting::OnDisk { status: line.status, start, length })
    }

    fn load(&mut self, status: TaskStatus, start: u64, length: u32) -> io::Result<Line> {
        let (file, _) = self.overflow.as_mut().ok_or(io::ErrorKind::NotFound)?;
        let mut bytes = vec![0; length as usize];
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes)?;
        let (input, output, error, answered_by, sources) = serde_json::from_slice(&bytes)?;
        Ok(Line { input: Row::of_json(input), status, output, error, answered_by, sources })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_come_out_whole_and_in_order_however_they_go_in() {
        let target = Target::new(std::env::temp_dir().join("reorder.jsonl").to_string_lossy().into());
        let output = |index: usize| Some(format!("{index}\"\n").repeat(20_000));
        let mut order: Vec<usize> = (0..100).collect();
        fastrand::Rng::with_seed(7).shuffle(&mut order);
        let (mut reorder, mut next, mut used_disk) = (Reorder::new(target), 0, false);
        for index in order {
            let input = Row::of_json(index.to_string());
            let line = Line {
                input,
                status: TaskStatus::Completed,
                output: output(index),
                error: None,
                answered_by: Vec::new(),
                sources: None,
            };
            reorder.put(index, line).unwrap();
            used_disk |= reorder.overflow.is_some();
            while let Some(line) = reorder.take().unwrap() {
                assert!(line.input.json() == next.to_string() && line.output == output(next));
                next += 1;
            }
        }
        assert_eq!((next, used_disk, reorder.in_memory), (100, true, 0));
    }
}
