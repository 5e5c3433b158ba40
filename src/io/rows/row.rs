//! One item of a file.

use std::borrow::Cow;
use std::sync::Arc;

use serde::{Serialize, Serializer};

use super::columns::Columns;
use super::json::{self, Members};
use super::records::Cells;

#[derive(Clone)]
pub struct Row(Arc<Content>);

enum Content {
    Cells(Cells, Shape),
    /// Known to be valid.
    Json(String, Members),
    /// A row from another process, whose text is not its JSON.
    Sent(Row, String),
}

/// What the cells of every row in a table mean.
#[derive(Clone)]
pub(super) enum Shape {
    Named(Arc<Columns>),
    Unnamed { width: usize },
}

impl Row {
    pub(super) fn of_cells(cells: Cells, shape: Shape) -> Self {
        Self(Arc::new(Content::Cells(cells, shape)))
    }

    pub fn of_json(json: String) -> Self {
        Self(Arc::new(Content::Json(json, Members::default())))
    }

    pub fn of_json_and_text(json: String, text: Option<String>) -> Self {
        match text {
            Some(text) => Self(Arc::new(Content::Sent(Self::of_json(json), text))),
            None => Self::of_json(json),
        }
    }

    /// As if its file did not have these columns.
    pub fn without(&self, columns: &[String]) -> Self {
        let whole = self.json();
        let rest = columns.iter().fold(whole.clone(), |json, column| json::without(&json, column));
        if rest == whole {
            return self.clone();
        }
        // The text of a table's only column is its cell.
        let cells: serde_json::Map<_, _> = match &*self.0 {
            Content::Cells(..) => serde_json::from_str(&rest).unwrap_or_default(),
            _ => Default::default(),
        };
        let only = cells.values().next().filter(|_| cells.len() == 1).and_then(|cell| cell.as_str());
        Self::of_json_and_text(rest, only.map(Into::into))
    }

    /// A column by name, or in JSON Lines a key or an `a.b` path.
    pub fn field(&self, path: &str) -> Option<Cow<'_, str>> {
        match &*self.0 {
            Content::Cells(cells, Shape::Named(columns)) => {
                Some(cells.get(columns.names.positions(path).next()?).into())
            }
            Content::Cells(_, Shape::Unnamed { .. }) => None,
            Content::Json(value, members) => members.find(value, path).map(json::text),
            Content::Sent(row, _) => row.field(path),
        }
    }

    /// The JSON text of a field, if the row is JSON.
    pub fn json_field(&self, path: &str) -> Option<&str> {
        if let Content::Json(value, members) = &*self.0 { members.find(value, path) } else { None }
    }

    /// What `{{item}}` is: the only value, or else the row as JSON.
    pub fn text(&self) -> Cow<'_, str> {
        match &*self.0 {
            Content::Cells(cells, Shape::Unnamed { width: 1 }) => cells.get(0).into(),
            Content::Cells(cells, Shape::Named(columns)) => {
                let mut values = entries(cells, columns);
                match (values.next(), values.next()) {
                    (Some((_, only)), None) => only.into(),
                    _ => self.json().into(),
                }
            }
            Content::Cells(..) => self.json().into(),
            Content::Json(value, _) => json::text(value),
            Content::Sent(_, text) => text.into(),
        }
    }

    /// The handler's `item`.
    pub fn json(&self) -> String {
        let (cells, shape) = match &*self.0 {
            Content::Cells(cells, shape) => (cells, shape),
            Content::Json(value, _) => return value.clone(),
            Content::Sent(row, _) => return row.json(),
        };
        let mut out = Vec::with_capacity(cells.bytes() + 24 * cells.len());
        let writer = &mut serde_json::Serializer::new(&mut out);
        let written = match shape {
            Shape::Named(columns) => writer.collect_map(entries(cells, columns)),
            Shape::Unnamed { width: 1 } => cells.get(0).serialize(writer),
            Shape::Unnamed { width } => {
                writer.collect_seq((0..cells.extent().max(*width)).map(|index| cells.get(index)))
            }
        };
        // Strings written to memory cannot fail.
        written.ok().and_then(|()| String::from_utf8(out).ok()).unwrap_or_default()
    }

    /// Bytes, roughly.
    pub fn size(&self) -> usize {
        match &*self.0 {
            Content::Cells(cells, _) => cells.bytes() + cells.len() * size_of::<usize>(),
            Content::Json(value, _) => value.len(),
            Content::Sent(row, text) => row.size() + text.len(),
        }
    }
}

/// A column with no name counts only where it has a value.
fn entries<'a>(cells: &'a Cells, columns: &'a Columns) -> impl Iterator<Item = (&'a str, &'a str)> {
    let counts = |index: &usize| columns.names.cells.is_filled(*index) || cells.is_filled(*index);
    (0..columns.keys.len()).filter(counts).map(|index| (columns.keys[index].as_str(), cells.get(index)))
}
