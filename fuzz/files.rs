//! Whole files: the globs that find them, and what is made of their bytes.

use std::path::Path;

use base64::Engine as _;

use super::scratch;
use crate::core::error::Code;
use crate::io::attachment::{Attachment, Source};
use crate::io::files::{self, Glob};
use crate::io::rows::read_text;

const TREE: [&str; 9] =
    ["a.txt", "b.PDF", ".c", "~$a.txt", "é [1].txt", "d/a.txt", "d/{a,b}", "d/e/f.pdf", "d/.g/a.txt"];

fn find(folder: &str, text: &str, pattern: &str) -> Vec<String> {
    let glob = Glob::new(format!("{folder}/{text}"), &format!("{}/{pattern}", files::escape(folder)));
    glob.and_then(|glob| files::matches(&[glob], |_| true)).unwrap_or_else(|error| {
        assert_eq!(error.code, Code::BadFile);
        Vec::new()
    })
}

/// A glob finds files under its folder, in order and each once. Escaped, any name finds only its own file.
pub fn globs(bytes: &[u8]) {
    // With `..` it would search outside the folder that is made here.
    let Some(text) = str::from_utf8(bytes).ok().filter(|text| !text.contains("..")) else { return };
    let tree = scratch("tree");
    for name in TREE {
        std::fs::create_dir_all(tree.join(name).parent().unwrap()).unwrap();
        std::fs::write(tree.join(name), "").unwrap();
    }
    let folder = tree.to_str().unwrap();
    let found = find(folder, text, text);
    assert!(found.is_sorted_by(|one, next| one < next), "{found:?}");
    assert!(found.iter().all(|path| Path::new(path).starts_with(&tree) && !Path::new(path).is_dir()));

    let own = format!("{folder}/{text}");
    if !text.contains(['/', '\\']) && std::fs::write(&own, "").is_ok() && cfg!(target_os = "linux") {
        assert_eq!(find(folder, text, &files::escape(text)), [own]);
    }
    std::fs::remove_dir_all(tree).unwrap();
}

/// A PDF or an image is sent byte for byte, and plain UTF-8 as the text that it is. All else is refused.
pub fn attachments(bytes: &[u8]) {
    let path = scratch("attachment");
    std::fs::write(&path, bytes).unwrap();
    let location = path.to_str().unwrap();
    let loading = Source { location: location.into(), is_image: false }.load();
    let loaded = tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(loading);
    let content = read_text(location, None);
    std::fs::remove_file(&path).unwrap();

    for error in [loaded.as_ref().err(), content.as_ref().err()].into_iter().flatten() {
        assert_eq!(error.code, Code::BadFile, "{error}");
    }
    let is_plain = |letter: char| letter == '\n' || !(letter.is_control() || letter == '\u{feff}');
    let plain = str::from_utf8(bytes).ok().filter(|text| text.chars().all(is_plain));
    match loaded {
        Ok(Attachment::Image(url) | Attachment::Pdf { url, .. }) => {
            let (_, data) = url.split_once(";base64,").unwrap();
            assert_eq!(base64::engine::general_purpose::STANDARD.decode(data).unwrap(), bytes);
        }
        Ok(Attachment::Text { text, .. }) => {
            if let Some(plain) = plain {
                assert_eq!(&*text, plain);
                assert_eq!(content.unwrap().0, plain.strip_suffix('\n').unwrap_or(plain));
            }
        }
        Err(error) => {
            assert!(plain.is_none_or(|text| text.trim().is_empty() || text.contains("%PDF-")), "{error}");
        }
    }
}
