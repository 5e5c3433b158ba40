//! The embeddings of passages: stored at length 1 as little-endian 32-bit floats.

use rusqlite::{Connection, OptionalExtension};

use super::database::{damaged, failed};
use super::sketch::Sketch;
use crate::core::error::Result;

const OF_COLLECTION: &str = "SELECT passage, vector FROM passages JOIN vectors ON passage = passages.key
                             WHERE collection = ? AND model = ?";

/// Of length 1, or all zeros.
pub struct Vector(Vec<f32>);

impl Vector {
    pub fn new(mut numbers: Vec<f32>) -> Result<Self> {
        let length = numbers.iter().map(|number| number * number).sum::<f32>().sqrt();
        if numbers.is_empty() || !length.is_finite() {
            return Err(failed("An embedding is empty, or holds a number that is out of range."));
        }
        if length > 0.0 {
            numbers.iter_mut().for_each(|number| *number /= length);
        }
        Ok(Self(numbers))
    }

    fn to_bytes(&self) -> Vec<u8> {
        self.0.iter().flat_map(|number| number.to_le_bytes()).collect()
    }

    fn from_bytes(stored: &[u8]) -> Self {
        Self(stored.as_chunks().0.iter().copied().map(f32::from_le_bytes).collect())
    }

    pub fn sketch(&self) -> Sketch<i8> {
        Sketch::of_passage(&self.0)
    }

    pub fn query_sketch(&self) -> Sketch<i16> {
        Sketch::of_query(&self.0)
    }

    pub fn cosine(&self, other: &Self) -> f32 {
        // Separate sums, since the compiler may not reorder one sum into SIMD lanes.
        let mut sums = [0.0; 8];
        for (ours, theirs) in self.0.chunks(sums.len()).zip(other.0.chunks(sums.len())) {
            for ((sum, ours), theirs) in sums.iter_mut().zip(ours).zip(theirs) {
                *sum += ours * theirs;
            }
        }
        sums.iter().sum()
    }
}

pub fn lacking(
    connection: &Connection,
    collection: &str,
    model: &str,
    after: i64,
    most: u32,
) -> Result<Vec<(i64, String)>> {
    let mut select = connection.prepare_cached(
        "SELECT passages.key, coalesce(text, content) FROM passages JOIN documents ON documents.key = document
         WHERE passages.collection = ? AND passages.key > ?
           AND NOT EXISTS (SELECT 1 FROM vectors WHERE passage = passages.key AND model = ?)
         ORDER BY passages.key LIMIT ?",
    )?;
    let rows = select.query_map((collection, after, model, most), |row| Ok((row.get(0)?, row.get(1)?)))?;
    Ok(rows.collect::<Result<_, _>>()?)
}

pub fn insert(
    connection: &Connection,
    collection: &str,
    model: &str,
    vectors: &[(i64, Vector)],
) -> Result<()> {
    let any = connection.prepare_cached(OF_COLLECTION)?.query_row((collection, model), |row| row.get(1));
    let mut dimensions = any.optional()?.map(|stored: Vec<u8>| stored.len() / size_of::<f32>());
    // A passage may have been removed, or embedded by another process, while its vector was being made.
    let mut insert = connection
        .prepare_cached("INSERT OR IGNORE INTO vectors SELECT key, ?, ? FROM passages WHERE key = ?")?;
    for (key, vector) in vectors {
        check_dimensions(vector.0.len(), *dimensions.get_or_insert(vector.0.len()))?;
        insert.execute((model, vector.to_bytes(), key))?;
    }
    Ok(())
}

pub fn of_passage(connection: &Connection, key: i64, model: &str) -> Result<Option<Vector>> {
    let mut select =
        connection.prepare_cached("SELECT vector FROM vectors WHERE passage = ? AND model = ?")?;
    let mut rows = select.query((key, model))?;
    rows.next()?.map(|row| Ok(Vector::from_bytes(row.get_ref(0)?.as_blob().map_err(damaged)?))).transpose()
}

pub fn check_dimensions(new: usize, stored: usize) -> Result<()> {
    if new != stored {
        return Err(failed(format!(
            "An embedding has {new} dimensions, but the others have {stored}. Use the model that made them, or \
             clear the store."
        )));
    }
    Ok(())
}
