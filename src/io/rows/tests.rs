use std::sync::atomic::{AtomicUsize, Ordering};

use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;

fn naming(names: &[&str]) -> Layout {
    Layout { required: names.iter().map(|&name| name.into()).collect(), ..Layout::default() }
}

fn with_header(header: bool) -> Layout {
    Layout { header: Some(header), ..Layout::default() }
}

fn read(extension: &str, content: impl AsRef<[u8]>, layout: &Layout) -> Result<Vec<Row>> {
    static FILES: AtomicUsize = AtomicUsize::new(0);
    let name = format!("rows-{}-{}.{extension}", std::process::id(), FILES.fetch_add(1, Ordering::Relaxed));
    let path = std::env::temp_dir().join(name);
    std::fs::write(&path, content).unwrap();
    let rows = Reader::open(path.to_str().unwrap(), Arc::default(), layout)
        .and_then(|mut reader| std::iter::from_fn(|| reader.next_row().transpose()).collect());
    std::fs::remove_file(path).unwrap();
    rows
}

#[track_caller]
fn items(extension: &str, content: impl AsRef<[u8]>, layout: &Layout) -> Value {
    let rows = read(extension, content, layout).unwrap();
    rows.iter().map(|row| serde_json::from_str::<Value>(&row.json()).unwrap()).collect()
}

#[track_caller]
fn assert_refused(extension: &str, content: impl AsRef<[u8]>, layout: &Layout, words: &str) {
    let error = read(extension, content, layout).err().expect("an error");
    assert_eq!(error.code, Code::BadFile);
    assert!(error.message.contains(words), "{}", error.message);
}

#[test]
fn a_table_reads_the_same_however_it_is_laid_out() {
    let expected = json!([{ "id": "007", "Subject": "Late, again" }, { "id": "8", "Subject": "Hi" }]);
    for content in [
        "id,Subject\n007,\"Late, again\"\n8,Hi\n",
        "\u{feff}id;Subject\r\n007;Late, again\r\n;\r\n8;Hi",
        "sep=^\rid^Subject\r007^Late, again\r8^Hi\r",
        "Report,,\n,,\nid,Subject ,\n007,\"Late, again\",\n8,Hi,\n,,\n",
        "Subject\n\nid|Subject\n007|Late, again\n8|Hi\n",
        "# Made 2 May, 10:00\nid\tSubject\n007\tLate, again\t\n8\tHi\t\n",
        "id, Subject\n007, \"Late, again\"\n   \n8, Hi\n",
    ] {
        assert_eq!(items("csv", content, &naming(&["SUBJECT"])), expected, "{content}");
        assert_eq!(items("csv", content, &Layout::default()), expected, "{content}");
    }
}

#[test]
fn a_decimal_comma_splits_no_value() {
    assert_eq!(
        items("csv", "price\n1,5\n2,5", &with_header(true)),
        json!([{ "price": "1,5" }, { "price": "2,5" }])
    );
}

#[test]
fn the_header_option_settles_an_ambiguous_first_row() {
    assert_eq!(items("csv", "1,Ann\n2,Bo", &with_header(false)), json!([["1", "Ann"], ["2", "Bo"]]));
    let content = "Hello, world\nThanks, bye";
    assert_refused("csv", content, &Layout::default(), "`header: false` for one item a line");
    assert_eq!(items("csv", content, &with_header(false)), json!(["Hello, world", "Thanks, bye"]));
    assert_eq!(items("csv", content, &with_header(true)), json!([{ "Hello": "Thanks", "world": "bye" }]));
}

#[test]
fn a_value_that_equals_a_slot_is_not_a_header() {
    let content = "id,kind\n1,topic\n2,other";
    assert_refused("csv", content, &naming(&["topic"]), "line 1: There is no column \"topic\"");
    let layout = Layout { optional: vec!["topic".into()], ..Layout::default() };
    assert_eq!(read("csv", content, &layout).unwrap().len(), 2);
    assert_eq!(items("csv", "Topic\na, b", &layout), json!([{ "Topic": "a, b" }]));
}

#[test]
fn lines_are_counted_by_a_lone_carriage_return_too() {
    let content = "a,b\r1,\"x\ry\"\r2,x,y";
    assert_refused("csv", content, &naming(&["b"]), "line 4: Split at \",\", the row has 3 cells");
}

#[test]
fn damaged_utf8_is_not_taken_for_another_encoding() {
    let far = ["a\n".repeat(600_000).as_bytes(), b"caf\xe9\n"].concat();
    assert_refused("txt", far, &Layout::default(), "line 600001: The line holds bytes that are not UTF-8");
    assert_refused("txt", b"caf\xc3\xa9\ncaf\xe9\n", &Layout::default(), "line 2");
    assert_eq!(items("txt", b"un caf\xe9 cr\xe8me\n", &Layout::default()), json!(["un café crème"]));
}

#[test]
fn a_line_end_may_straddle_two_chunks() {
    let content = format!("\"{}\r\nb\"\r\n", "a".repeat(65_534));
    assert_eq!(items("csv", content, &Layout::default()), json!([format!("{}\nb", "a".repeat(65_534))]));
}

#[test]
fn json_fields_keep_their_exact_text() {
    let line = r#"{"ID":12345678901234567890,"unit":{"price":1.10},"a.b":[null,"x\ud800\n"]}"#;
    let rows = read("txt", line, &naming(&["id", "unit.price"])).unwrap();
    let fields = ["id", "Unit.Price", "a.b.0", "a.b.1"].map(|path| rows[0].field(path).unwrap());
    assert_eq!(fields, ["12345678901234567890", "1.10", "null", "x\u{fffd}\n"]);
    assert_eq!((rows[0].json().as_str(), rows[0].field("unit.cost")), (line, None));
    assert_refused("jsonl", "{\"a\":1}\n\n{\"b\":1}", &naming(&["a"]), "line 3: The row has no \"a\"");
}

#[test]
fn input_past_a_limit_is_refused() {
    let none = Layout::default();
    assert_refused("csv", format!("a,b\n1,2\n{}", "x,".repeat(20_000)), &none, "limit of 16384 columns");
    let nested = |depth| format!("1\n{}{}", "[".repeat(depth), "]".repeat(depth));
    assert_eq!(read("jsonl", nested(128), &none).unwrap().len(), 2);
    assert_refused("jsonl", nested(129), &none, "limit of 128 levels");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn what_a_csv_writer_writes_is_read_back(
        rows in prop::collection::vec(prop::collection::vec("[a-c1 ,;|\t\n\"é語]{0,8}", 4), 0..8),
        width in 1..=4usize,
        separator in prop::sample::select(b",;\t|".to_vec()),
        line_end in prop::sample::select(vec!["\n", "\r\n", "\r"]),
        quote_all: bool,
        utf16: bool,
    ) {
        let names = &["Id", "unit.price", "Full name", "Größe"][..width];
        let rows: Vec<Vec<String>> =
            rows.iter().map(|row| row[..width].iter().map(|cell| format!("{cell}x")).collect()).collect();
        let style = if quote_all { csv::QuoteStyle::Always } else { csv::QuoteStyle::Necessary };
        let mut writer = csv::WriterBuilder::new().delimiter(separator).quote_style(style).from_writer(vec![]);
        writer.write_record(names).unwrap();
        rows.iter().for_each(|row| writer.write_record(row).unwrap());
        let text = String::from_utf8(writer.into_inner().unwrap()).unwrap().replace('\n', line_end);
        let bytes = match utf16 {
            true => format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
            false => text.into_bytes(),
        };

        let found = read("csv", bytes, &naming(&["id"])).unwrap();
        let cells = |row: &Row| names.iter().map(|name| row.field(&name.to_uppercase()).unwrap().into()).collect();
        prop_assert_eq!(found.iter().map(cells).collect::<Vec<Vec<String>>>(), rows);
    }

    #[test]
    fn an_array_is_read_if_and_only_if_a_parser_reads_it(
        pieces in prop::collection::vec(
            prop::sample::select(vec!["1", "1", ",", ",", " ", "\n", "[", "]", "{\"a\": ", "}", "\"", "\"] ,\\\"é\""]),
            0..7,
        ),
    ) {
        let content = format!("[\n{}]", pieces.concat());
        let parse = |row: &Row| serde_json::from_str::<Value>(&row.json()).unwrap();
        let found = read("json", &content, &Layout::default()).map(|rows| rows.iter().map(parse).collect::<Vec<_>>());
        prop_assert_eq!(found.ok(), serde_json::from_str::<Vec<Value>>(&content).ok());
    }

    #[test]
    fn any_text_gives_valid_items_or_a_message(
        content in "[a1 ,;\t\r\n\"#{}é\\\\]{0,40}",
        extension in prop::sample::select(vec!["csv", "txt", "jsonl", "json"]),
        header: Option<bool>,
        required in prop::collection::vec("a", 0..2),
    ) {
        match read(extension, content, &Layout { header, required, ..Layout::default() }) {
            Ok(rows) => prop_assert!(rows.iter().all(|row| serde_json::from_str::<Value>(&row.json()).is_ok())),
            Err(error) => prop_assert_eq!(error.code, Code::BadFile),
        }
    }
}
