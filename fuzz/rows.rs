//! The files that a loop reads.

use std::io::Write;

use serde::de::IgnoredAny;
use serde_json::Value;

use super::scratch;
use crate::core::error::{Code, Result};
use crate::io::rows::{Layout, Reader};

/// Each row is JSON and has the columns that the task names. Line ends, UTF-16 and gzip change no row, and what
/// another library writes as CSV is read back. The first byte chooses the options.
pub fn rows(bytes: &[u8]) {
    let [options, content @ ..] = bytes else { return };
    let choice = |shift: u8| usize::from(options >> shift & 3);
    let extension = ["csv", "txt", "tsv", "jsonl"][choice(0)];
    let layout = Layout {
        header: [None, None, Some(true), Some(false)][choice(2)],
        required: [&[][..], &["a"], &[], &["a", "b.c"]][choice(4)].iter().map(|&name| name.into()).collect(),
        separator: [None, None, Some(b','), Some(b' ')][choice(6)],
        ..Layout::default()
    };
    let found = read(extension, content, &layout);
    if let Ok(found) = &found
        && !content.starts_with(b"\x1f\x8b")
    {
        assert_eq!(&read(&format!("{extension}.gz"), &gzip(content), &layout).unwrap(), found);
    }

    // Control characters make a file binary, in a share that depends on its length.
    let is_plain =
        |letter: char| letter == '\n' || letter == '\t' || !(letter.is_control() || letter == '\u{feff}');
    let Some(text) = str::from_utf8(content).ok().filter(|text| text.chars().all(is_plain)) else { return };
    if let Ok(found) = found {
        let wide = format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect();
        for same in [text.replace('\n', "\r\n").into_bytes(), text.replace('\n', "\r").into_bytes(), wide] {
            assert_eq!(read(extension, &same, &layout).unwrap(), found);
        }
    }
    // With an object after its header, it is a PDF.
    if !text.contains(" 0 obj") {
        read_back(text);
    }
}

fn read_back(text: &str) {
    let cells: Vec<String> = text.split('a').map(|cell| format!("{cell}x")).collect();
    let mut writer = csv::Writer::from_writer(b"a,b\n".to_vec());
    let mut expected = Vec::new();
    for row in cells.chunks_exact(2) {
        writer.write_record(row).unwrap();
        expected.push(serde_json::json!({ "a": row[0], "b": row[1] }).to_string());
    }
    let layout = Layout { required: vec!["a".into()], ..Layout::default() };
    assert_eq!(read("csv", &writer.into_inner().unwrap(), &layout).unwrap(), expected);
}

/// A JSON array has the items that a parser finds in it, and is refused if the parser refuses it.
pub fn arrays(bytes: &[u8]) {
    // Ctrl-Z may follow the array, and other control characters can make the file binary.
    let is_plain = |letter: char| !letter.is_control() || matches!(letter, '\n' | '\r' | '\t');
    let Some(items) = str::from_utf8(bytes).ok().filter(|text| text.chars().all(is_plain)) else { return };
    let array = format!("[\n{items}]");
    let found = read("json", array.as_bytes(), &Layout::default());
    match serde_json::from_str::<Vec<Value>>(&array) {
        Ok(parsed) => {
            let parse = |item: &String| serde_json::from_str(item).unwrap();
            assert_eq!(found.unwrap().iter().map(parse).collect::<Vec<Value>>(), parsed);
        }
        // Items stay as text, so one may hold a number that is too large to parse.
        Err(_) => assert!(found.is_err() || serde_json::from_str::<IgnoredAny>(&array).is_ok()),
    }
}

pub fn gzip(content: &[u8]) -> Vec<u8> {
    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(content).unwrap();
    packed.finish().unwrap()
}

/// A loop checks its whole file before it reads it for the work, so the second reading must be like the first.
pub fn read(extension: &str, content: &[u8], layout: &Layout) -> Result<Vec<String>> {
    let path = scratch(&format!("rows.{extension}"));
    std::fs::write(&path, content).unwrap();
    let rows_of = |reader: &mut Reader| -> Result<Vec<String>> {
        let mut rows = Vec::new();
        while let Some(row) = reader.next_row()? {
            assert!(layout.required.iter().all(|name| row.field(name).is_some()));
            serde_json::from_str::<IgnoredAny>(&row.json()).unwrap();
            row.text();
            rows.push(row.json());
        }
        reader.notice();
        Ok(rows)
    };
    let rows = Reader::open(path.to_str().unwrap(), Default::default(), layout).and_then(|mut reader| {
        let rows = rows_of(&mut reader)?;
        assert_eq!(rows_of(&mut reader.restart().unwrap()).unwrap(), rows);
        Ok(rows)
    });
    std::fs::remove_file(&path).unwrap();
    rows.inspect_err(|error| assert_eq!(error.code, Code::BadFile, "{error}"))
}
