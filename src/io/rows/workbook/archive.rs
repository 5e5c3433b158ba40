//! Checks the zip archive of an `.xlsx` or `.ods` file, and tells which of them it is.

use std::io::Read;

use memchr::memmem;
use zip::ZipArchive;
use zip::result::ZipError;

use super::{Book, damaged, ods, password_protected, xlsx};
use crate::io::rows::Fault;
use crate::io::rows::blocks::{BLOCK, Blocks, Bytes};
use crate::io::rows::gzip::Allowance;

pub type Archive = ZipArchive<Bytes>;

/// `None` for an archive of another kind.
pub fn open(file: &Blocks) -> Result<Option<Box<dyn Book>>, Fault> {
    let mut archive = ZipArchive::new(Bytes::new(file)).map_err(damaged)?;
    let has = |wanted: &str| {
        archive.file_names().flatten().any(|name| name.replace('\\', "/").eq_ignore_ascii_case(wanted))
    };
    if has("xl/workbook.bin") {
        Err(Fault::new("It is a binary workbook (.xlsb), which is not read. Save it as .xlsx."))
    } else if has("xl/workbook.xml") || has("xl/workbook2.xml") {
        let found = unpack(&mut archive, Allowance::of(file), xlsx::MARKS)?;
        Ok(Some(Box::new(xlsx::Xlsx::open(file, found)?)))
    } else if archive.by_name("mimetype").is_ok_and(|part| holds(part, ods::MIME_TYPE)) {
        if archive.by_name("META-INF/manifest.xml").is_ok_and(|part| holds(part, ":encryption-data")) {
            return Err(password_protected());
        }
        unpack(&mut archive, Allowance::of(file), [])?;
        Ok(Some(Box::new(ods::Ods(archive))))
    } else {
        Ok(None)
    }
}

fn holds(part: impl Read, mark: &str) -> bool {
    let mut start = Vec::new();
    part.take(BLOCK).read_to_end(&mut start).is_ok() && memmem::find(&start, mark.as_bytes()).is_some()
}

/// Reads every part to its end, where its checksum is compared: a parser stops short of that, and would
/// use damaged text. Says which groups of `marks` it came across.
fn unpack<const N: usize>(
    archive: &mut Archive,
    allowance: Allowance,
    marks: [&[&str]; N],
) -> Result<[bool; N], Fault> {
    allowance.check(archive.decompressed_size().unwrap_or(0).try_into().unwrap_or(u64::MAX))?;
    let overlap = marks.iter().copied().flatten().map(|mark| mark.len()).max().unwrap_or(0);
    let (mut found, mut unpacked, mut bytes) = ([false; N], 0, Vec::new());
    for index in 0..archive.len() {
        let mut part = archive.by_index(index).map_err(|error| match error {
            ZipError::UnsupportedArchive(ZipError::PASSWORD_REQUIRED) => password_protected(),
            error => damaged(error),
        })?;
        while let read @ 1.. = (&mut part).take(BLOCK).read_to_end(&mut bytes).map_err(damaged)? {
            // The sizes that the archive states may be false.
            unpacked += read as u64;
            allowance.check(unpacked)?;
            for (found, group) in found.iter_mut().zip(marks) {
                *found = *found || group.iter().any(|mark| memmem::find(&bytes, mark.as_bytes()).is_some());
            }
            bytes.drain(..bytes.len().saturating_sub(overlap));
        }
    }
    Ok(found)
}
