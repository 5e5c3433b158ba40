//! Workbooks and other packed files. Mutation cannot get past a checksum, so the input is packed here.

use std::io::{Cursor, Write};
use std::sync::LazyLock;

use quick_xml::escape::escape;
use serde_json::json;
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

use super::rows::{gzip, read};
use crate::io::rows::Layout;

const RELATION: &str = "http://schemas.openxmlformats.org/officeDocument/2006/relationships";

fn zip(parts: &[(&str, &[u8])]) -> Vec<u8> {
    let mut archive = ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in parts {
        let stored = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
        archive.start_file(name, stored).unwrap();
        archive.write_all(content).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

/// Style 1 has the number `format`, and shared text 0 is `text`.
fn xlsx(sheet: &[u8], format: &str, text: &str) -> Vec<u8> {
    let link = |kind: &str, target: &str| {
        format!(r#"<Relationship Id="{kind}" Type="{RELATION}/{kind}" Target="{target}"/>"#)
    };
    let links = |links: &[String]| format!("<Relationships>{}</Relationships>", links.concat());
    let parts =
        [("worksheet", "worksheets/a.xml"), ("styles", "styles.xml"), ("sharedStrings", "sharedStrings.xml")];
    let book = format!(
        r#"<workbook xmlns:r="{RELATION}"><sheets><sheet name="A" sheetId="1" r:id="worksheet"/></sheets></workbook>"#
    );
    let styles = format!(
        r#"<styleSheet><numFmts><numFmt numFmtId="164" formatCode="{}"/></numFmts><cellXfs><xf numFmtId="0"/><xf numFmtId="164"/></cellXfs></styleSheet>"#,
        escape(format)
    );
    let texts = format!(r#"<sst><si><t xml:space="preserve">{}</t></si></sst>"#, escape(text));
    zip(&[
        ("_rels/.rels", links(&[link("officeDocument", "xl/workbook.xml")]).as_bytes()),
        ("xl/workbook.xml", book.as_bytes()),
        ("xl/_rels/workbook.xml.rels", links(&parts.map(|(kind, path)| link(kind, path))).as_bytes()),
        ("xl/styles.xml", styles.as_bytes()),
        ("xl/sharedStrings.xml", texts.as_bytes()),
        ("xl/worksheets/a.xml", &[b"<worksheet>", sheet, b"</worksheet>"].concat()),
    ])
}

fn ods(rows: &[u8]) -> Vec<u8> {
    let content =
        [b"<office:spreadsheet><table:table>", rows, b"</table:table></office:spreadsheet>"].concat();
    zip(&[("mimetype", b"application/vnd.oasis.opendocument.spreadsheet"), ("content.xml", &content)])
}

fn with_header() -> Layout {
    Layout { header: Some(true), ..Layout::default() }
}

/// Any XML in a sheet gives rows or a refusal. The first byte chooses the format and `header`.
pub fn sheets(bytes: &[u8]) {
    let [options, xml @ ..] = bytes else { return };
    let layout =
        Layout { header: [None, Some(true), Some(false)][usize::from(options / 2 % 3)], ..Layout::default() };
    if options % 2 == 0 {
        _ = read("xlsx", &xlsx(xml, "yyyy-mm-dd hh:mm", "a"), &layout);
    } else if !is_vast(xml) {
        _ = read("ods", &ods(xml), &layout);
    }
}

/// A few digits can repeat a cell millions of times. That is allowed, and takes longer than an input may.
fn is_vast(xml: &[u8]) -> bool {
    let count = |rest: &str| {
        let digits = rest.split(|c: char| !c.is_ascii_digit()).find(|digits| !digits.is_empty());
        digits.and_then(|digits| digits.parse::<u32>().ok()).map_or(1, |count| u64::from(count.max(1)))
    };
    String::from_utf8_lossy(xml).split("-repeated").skip(1).map(count).fold(1, u64::saturating_mul) > 20_000
}

/// A number has some text in any format, and a text comes back as it went in. The input is `number|format`.
pub fn cells(bytes: &[u8]) {
    let Some((number, format)) = str::from_utf8(bytes).ok().and_then(|text| text.split_once('|')) else {
        return;
    };
    let Some(number) = number.parse::<f64>().ok().filter(|number| number.is_finite()) else { return };
    // Excel takes no longer format.
    if format.len() > 255 || format.contains(char::is_control) {
        return;
    }
    let text = format!("x{format}x");
    let sheet = format!(
        r#"<sheetData><row><c t="str"><v>a</v></c><c t="str"><v>b</v></c></row><row><c t="s"><v>0</v></c><c s="1"><v>{number:e}</v></c></row></sheetData>"#
    );
    let rows = read("xlsx", &xlsx(sheet.as_bytes(), format, &text), &with_header()).unwrap();
    let row: serde_json::Value = serde_json::from_str(&rows[0]).unwrap();
    assert_ne!(row["b"].as_str().unwrap().trim(), "");
    // In Excel's texts, `_x000D_` stands for a character.
    assert!(text.contains("_x") || row["a"] == text, "{row}");

    let cell = |text: &str| format!("<table:table-cell><text:p>{}</text:p></table:table-cell>", escape(text));
    let rows = ["a", &text].map(|text| format!("<table:table-row>{}</table:table-row>", cell(text))).concat();
    assert_eq!(
        read("ods", &ods(rows.as_bytes()), &with_header()).unwrap(),
        [json!({ "a": text }).to_string()]
    );
}

/// An extension, a file and its rows.
type Sound = (&'static str, Vec<u8>, Vec<String>);

static SOUND: LazyLock<[Sound; 5]> = LazyLock::new(|| {
    let table: String = (0..200).map(|at| format!("{at},{}\n", at * at)).collect();
    let files = [
        ("xls", include_bytes!("../__test__/files/workbooks/orders.xls").to_vec()),
        ("xlsx", include_bytes!("../__test__/files/workbooks/orders.xlsx").to_vec()),
        ("ods", include_bytes!("../__test__/files/workbooks/orders.ods").to_vec()),
        ("csv.gz", gzip(format!("a,b\n{table}").as_bytes())),
        ("json.gz", gzip(format!("[[{}]]", table.replace('\n', "],\n[")).as_bytes())),
    ];
    files.map(|(extension, file)| {
        let rows = read(extension, &file, &first_sheet(extension)).unwrap();
        (extension, file, rows)
    })
});

fn first_sheet(extension: &str) -> Layout {
    let sheet = (!extension.ends_with("gz")).then_some(crate::io::rows::SheetOption::Number(1));
    Layout { sheet, ..Layout::default() }
}

/// A damaged file is refused, or has the rows that it had. The first byte chooses the file, and whether it is
/// cut short. Each three bytes after it are a place, counted from the end, and what is written there.
pub fn damage(bytes: &[u8]) {
    let [choice, changes @ ..] = bytes else { return };
    let (extension, sound, rows) = &SOUND[usize::from(choice / 2) % SOUND.len()];
    let (mut file, is_cut) = (sound.clone(), choice % 2 == 1);
    for &[low, high, byte] in changes.as_chunks().0.iter().take(4) {
        // The first bytes say what kind of file it is.
        let at = sound.len() - 1 - usize::from(u16::from_le_bytes([low, high])) % (sound.len() - 8);
        if is_cut { file.truncate(at) } else { file[at] = byte }
    }
    // An .xls file has no checksum, so a changed byte may be a changed value.
    if let Ok(found) = read(extension, &file, &first_sheet(extension))
        && (is_cut || *extension != "xls")
    {
        assert_eq!(&found, rows);
    }
}
