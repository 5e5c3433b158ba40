//! The files that go to a model with a message: images, PDFs and text files, each known by its bytes.

use std::path::Path;
use std::rc::Rc;

use base64::Engine as _;
use hayro_syntax::{DecryptionError, LoadPdfError, Pdf};
use serde::{Deserialize, Serialize};

use super::rows::encoding;
use crate::core::background;
use crate::core::error::{Code, Error, Result, excerpt};

const LARGEST_FILE: u64 = 32 << 20;
pub const PDF: &str = "application/pdf";

/// A URL here is an `http`, `https` or `data:` one. `Text` is `String` only on the way from the thread that read it.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(untagged)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", concrete(Text = String)))]
pub enum Attachment<Text = Rc<str>> {
    Image(Text),
    Pdf {
        name: Text,
        url: Text,
        /// Not known of one that is not fetched, or that is damaged.
        pages: Option<u32>,
    },
    Text {
        name: Text,
        text: Text,
    },
}

impl Attachment {
    pub fn is_image(&self) -> bool {
        matches!(self, Self::Image(_))
    }

    pub fn is_text(&self) -> bool {
        matches!(self, Self::Text { .. })
    }

    /// Its URL or its text.
    pub fn content(&self) -> &str {
        let (Self::Image(content) | Self::Pdf { url: content, .. } | Self::Text { text: content, .. }) = self;
        content
    }

    /// What a key holds of it. Stored keys know an image by its URL alone.
    pub fn identity(&self) -> impl Iterator<Item = &str> {
        let label = match self {
            Self::Image(_) => None,
            Self::Pdf { name, .. } => Some(["pdf", name]),
            Self::Text { name, .. } => Some(["text", name]),
        };
        label.into_iter().flatten().chain([self.content()])
    }
}

/// An attachment as the user gave it.
#[derive(Clone)]
pub struct Source {
    /// A path or a URL.
    pub location: String,
    /// It was given as an image, so its URL needs no checking and no other kind of file will do.
    pub is_image: bool,
}

impl Source {
    /// An `http` or `https` URL is never fetched. Other bytes become a data URL, or text.
    pub async fn load(self) -> Result<Attachment> {
        if self.is_image && is_url(&self.location) {
            return Ok(Attachment::Image(self.location.into()));
        }
        let read = background::blocking(move || self.read().map_err(|why| self.refusal(&why)));
        Ok(match read.await?? {
            Attachment::Image(url) => Attachment::Image(url.into()),
            Attachment::Pdf { name, url, pages } => {
                Attachment::Pdf { name: name.into(), url: url.into(), pages }
            }
            Attachment::Text { name, text } => Attachment::Text { name: name.into(), text: text.into() },
        })
    }

    fn refusal(&self, why: &str) -> Error {
        let (code, noun) =
            if self.is_image { (Code::BadImage, "Image") } else { (Code::BadFile, "Attachment") };
        Error::new(code, format!("{noun} \"{}\" {why}.", label(&self.location)))
    }

    fn read(&self) -> Result<Attachment<String>, String> {
        let location = &*self.location;
        if is_data_url(location) {
            let url = data_url::DataUrl::process(location).ok().and_then(|url| url.decode_to_vec().ok());
            let (bytes, _) = url.ok_or("is not a valid data URL")?;
            check_size(bytes.len() as u64)?;
            return identify("attachment", bytes);
        }
        if is_url(location) {
            return remote(location);
        }
        let bytes = read_file(location)?;
        if self.is_image {
            return image(&bytes).ok_or("is not an image; use PNG, JPEG, WebP or GIF".into());
        }
        identify(&Path::new(location).file_name().unwrap_or_default().to_string_lossy(), bytes)
    }
}

fn has_scheme(location: &str, scheme: &str) -> bool {
    location.get(..scheme.len()).is_some_and(|start| start.eq_ignore_ascii_case(scheme))
}

pub fn is_data_url(location: &str) -> bool {
    has_scheme(location, "data:")
}

pub fn is_url(location: &str) -> bool {
    has_scheme(location, "http://") || has_scheme(location, "https://") || is_data_url(location)
}

/// For an error: a URL goes without its data, and without its query, which may be a signature.
fn label(location: &str) -> String {
    let end = if is_data_url(location) { ',' } else { '?' };
    excerpt(location.split_once(end).filter(|_| is_url(location)).map_or(location, |(start, _)| start))
}

fn last_segment(url: &str) -> &str {
    url.split(['?', '#']).next().and_then(|path| path.rsplit('/').next()).unwrap_or_default()
}

/// What the ending of a URL's path says it holds.
pub fn media_type_of(url: &str) -> Option<&'static str> {
    Some(match last_segment(url).rsplit_once('.')?.1.to_ascii_lowercase().as_str() {
        "png" => "image/png",
        "jpg" | "jpeg" => "image/jpeg",
        "webp" => "image/webp",
        "gif" => "image/gif",
        "bmp" => "image/bmp",
        "pdf" => PDF,
        _ => return None,
    })
}

fn remote(url: &str) -> Result<Attachment<String>, String> {
    match media_type_of(url) {
        Some(PDF) => Ok(Attachment::Pdf { name: pdf_name(last_segment(url)), url: url.into(), pages: None }),
        Some(_) => Ok(Attachment::Image(url.into())),
        None => {
            Err("is not fetched, and its ending is not that of a PDF or an image. Download it and give its \
                     path, or give it as an image if it is one"
                .into())
        }
    }
}

fn check_size(bytes: u64) -> Result<(), String> {
    match bytes > LARGEST_FILE {
        true => Err(format!("is larger than the limit of {} MB", LARGEST_FILE >> 20)),
        false => Ok(()),
    }
}

fn read_file(path: &str) -> Result<Vec<u8>, String> {
    let unreadable = |error: std::io::Error| format!("cannot be read: {error}");
    let metadata = std::fs::metadata(path).map_err(unreadable)?;
    if !metadata.is_file() {
        return Err("is not a file".into());
    }
    check_size(metadata.len())?;
    std::fs::read(path).map_err(unreadable)
}

/// Text is ruled out first, since it may start like any signature: "BMW" does like a bitmap's.
fn identify(name: &str, bytes: Vec<u8>) -> Result<Attachment<String>, String> {
    if let Ok(choice) = encoding::choose(&bytes, None) {
        let (text, _, is_damaged) = choice.encoding.decode(&bytes);
        return if is_damaged || choice.doubt.is_some() {
            Err("is text that is damaged, or whose encoding cannot be told. Save it as UTF-8".into())
        } else if text.trim().is_empty() {
            Err("is empty".into())
        } else if media_type_of(name).is_some() && infer::text::is_html(text.as_bytes()) {
            Err("is a web page, which is what a failed download often leaves. If it is meant to be one, \
                 name it .html"
                .into())
        } else {
            Ok(Attachment::Text { name: name.into(), text: text.into() })
        };
    }
    let kind = infer::get(&bytes);
    if kind.is_some_and(|kind| kind.mime_type() == PDF) {
        return Ok(Attachment::Pdf {
            name: pdf_name(name),
            url: data_url(PDF, &bytes),
            pages: pages(bytes)?,
        });
    }
    image(&bytes).ok_or_else(|| {
        let what = kind.map_or("binary data".into(), |kind| format!("a .{} file", kind.extension()));
        format!("is {what}. Only PDFs, images and text can be sent, so convert it to one of those")
    })
}

fn image(bytes: &[u8]) -> Option<Attachment<String>> {
    let kind = infer::get(bytes).filter(|kind| kind.matcher_type() == infer::MatcherType::Image)?;
    Some(Attachment::Image(data_url(kind.mime_type(), bytes)))
}

fn data_url(media_type: &str, bytes: &[u8]) -> String {
    let mut url = format!("data:{media_type};base64,");
    base64::engine::general_purpose::STANDARD.encode_string(bytes, &mut url);
    url
}

/// A server may go by the name's ending.
fn pdf_name(name: &str) -> String {
    let stem = name.rsplit_once('.').filter(|(_, ending)| ending.eq_ignore_ascii_case("pdf"));
    format!("{}.pdf", stem.map_or(name, |(stem, _)| stem))
}

/// A provider may be able to read a damaged PDF, but never a locked one.
fn pages(bytes: Vec<u8>) -> Result<Option<u32>, String> {
    match Pdf::new(bytes) {
        Err(LoadPdfError::Decryption(DecryptionError::PasswordProtected)) => {
            Err("needs a password. Save a copy without one".into())
        }
        pdf => Ok(pdf.ok().map(|pdf| pdf.pages().len() as u32)),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn a_url_is_known_by_the_ending_of_its_path() {
        assert_eq!(media_type_of("https://a.example/b.PDF?c=d.png#e.gif"), Some(PDF));
        assert_eq!(media_type_of("https://a.example/b.pdf/view"), None);
        assert_eq!((pdf_name("a.PDF"), pdf_name("a.bin")), ("a.pdf".into(), "a.bin.pdf".into()));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn text_stays_text_whatever_it_starts_like(start in "BM|GIF89a|MZ|ID3|<svg|x", rest in "\\PC{0,40}") {
            let given = start + &rest;
            let found = identify("a.png", given.clone().into());
            prop_assert!(matches!(found, Ok(Attachment::Text { text, .. }) if text == given), "{given}");
        }

        #[test]
        fn a_damaged_pdf_is_still_a_pdf(rest in "(1 0 obj|<<|>>|/Type|/Page|/Kids|\\[|1 0 R|xref|trailer| |\n){0,40}") {
            let found = identify("a", format!("%PDF-1.7\n{rest}").into());
            prop_assert!(matches!(found, Ok(Attachment::Pdf { .. })), "{rest}");
        }
    }
}
