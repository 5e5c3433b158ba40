//! The files that a loop reads.

use std::io::Write;

use serde::de::IgnoredAny;
use serde_json::Value;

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
    if let Err(error) = &found {
        assert_eq!(error.code, Code::BadFile);
    }

    let mut packed = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    packed.write_all(content).unwrap();
    if let Ok(found) = found.as_ref().map(Vec::as_slice)
        && !content.starts_with(b"\x1f\x8b")
    {
        assert_eq!(read(&format!("{extension}.gz"), &packed.finish().unwrap(), &layout).unwrap(), found);
    }
    // An array has the items that a parser finds in it.
    if let Ok(items) = read("json", &[b"[\n", content, b"]"].concat(), &Layout::default())
        && let Ok(parsed) = serde_json::from_slice::<Vec<Value>>(&[b"[", content, b"]"].concat())
    {
        assert_eq!(
            items.iter().map(|item| serde_json::from_str(item).unwrap()).collect::<Vec<Value>>(),
            parsed
        );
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
    read_back(text);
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

fn read(extension: &str, content: &[u8], layout: &Layout) -> Result<Vec<String>> {
    let path = std::env::temp_dir().join(format!("fuzz-{}.{extension}", std::process::id()));
    std::fs::write(&path, content).unwrap();
    let read = || {
        let (mut reader, mut rows) =
            (Reader::open(path.to_str().unwrap(), Default::default(), layout)?, Vec::new());
        while let Some(row) = reader.next_row()? {
            assert!(layout.required.iter().all(|name| row.field(name).is_some()));
            serde_json::from_str::<IgnoredAny>(&row.json()).unwrap();
            row.text();
            rows.push(row.json());
        }
        reader.notice();
        Ok(rows)
    };
    let rows = read();
    std::fs::remove_file(&path).unwrap();
    rows
}
