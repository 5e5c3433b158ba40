//! Which attachments a model takes, what they count for before a call, and the pieces that formats write them from.

use std::borrow::Cow;

use super::Request;
use super::endpoint::Endpoint;
use crate::core::error::{Code, Error, Result, excerpt};
use crate::io::attachment::{Attachment, is_data_url};

/// At four bytes a token, 3,000 tokens: a full page, which is read as text and as a picture.
const BYTES_PER_PAGE: usize = 12_000;
const ASSUMED_PAGES: u32 = 10;
/// Providers scale an image down. The dearest, on gpt-4o-mini, is then just under this many tokens.
const MOST_BYTES_PER_IMAGE: usize = 50_000;

/// How a model takes a PDF.
#[derive(Clone, Copy, PartialEq)]
pub enum Pdfs {
    Refused,
    Inline,
    InlineOrUrl,
}

/// A provider's published limits. Where they differ by model or platform, the widest holds here.
pub struct Rules {
    pub pdfs: Pdfs,
    /// Of one request.
    pub most_pages: u32,
    /// Of the PDFs of one request, as they are sent.
    pub most_pdf_megabytes: usize,
    /// Of one image, as it is sent.
    pub most_image_megabytes: usize,
    /// Empty if they are not known.
    pub image_types: &'static [&'static str],
}

pub const USUAL_IMAGE_TYPES: &[&str] = &["png", "jpeg", "webp", "gif"];

impl Rules {
    /// For a server that states no limits.
    pub const fn open(pdfs: Pdfs) -> Self {
        Self {
            pdfs,
            most_pages: u32::MAX,
            most_pdf_megabytes: usize::MAX,
            most_image_megabytes: usize::MAX,
            image_types: &[],
        }
    }

    /// Those of OpenAI's two formats. Its limit of 50 MB is on the files, which are 67 MB in base64.
    pub fn of_openai(model: &str, pdfs: Pdfs) -> Self {
        match super::openai_models::is_hosted(model) {
            true => Self { most_pdf_megabytes: 67, image_types: USUAL_IMAGE_TYPES, ..Self::open(pdfs) },
            false => Self::open(pdfs),
        }
    }

    fn check_image(&self, model: &str, url: &str) -> Result<()> {
        let Ok(Data::Inline { media_type, base64 }) = Data::of(url) else { return Ok(()) };
        let is_refused = |kind: &&str| {
            let kind = kind.to_ascii_lowercase().replace("jpg", "jpeg");
            !self.image_types.is_empty() && !self.image_types.contains(&&*kind)
        };
        let message = if let Some(kind) = media_type.strip_prefix("image/").filter(is_refused) {
            format!("{model} takes no {kind} images. Convert it to one of: {}.", self.image_types.join(", "))
        } else if megabytes(base64.len()) > self.most_image_megabytes {
            let (size, most) = (megabytes(base64.len()), self.most_image_megabytes);
            format!("An image is {size} MB in base64, and {model} takes {most} MB. Scale it down.")
        } else {
            return Ok(());
        };
        Err(Error::new(Code::BadImage, message))
    }
}

fn megabytes(bytes: usize) -> usize {
    bytes.div_ceil(1 << 20)
}

/// Refuses what the server would, or what it might leave out without a word.
pub fn check<'a>(endpoint: &Endpoint, attachments: impl Iterator<Item = &'a Attachment>) -> Result<()> {
    let mut attachments = attachments.peekable();
    if attachments.peek().is_none() {
        return Ok(());
    }
    let (rules, model) = (endpoint.format.attachment_rules(endpoint), &endpoint.model);
    let (mut all_pages, mut bytes) = (0_u32, 0);
    for attachment in attachments {
        let (name, url, pages) = match attachment {
            Attachment::Image(url) => {
                rules.check_image(model, url)?;
                continue;
            }
            Attachment::Text { .. } => continue,
            Attachment::Pdf { name, url, pages } => (name, url, pages),
        };
        (all_pages, bytes) = (all_pages.saturating_add(pages.unwrap_or(0)), bytes + url.len());
        let why = if rules.pdfs == Pdfs::Refused {
            let provider = endpoint.provider.names[0];
            format!(
                "is a PDF, and no way to send one to {model} through this API of {provider} is known. Attach its \
                 text, or its pages as images, or use a model of OpenAI, Anthropic, Google, Mistral or OpenRouter"
            )
        } else if rules.pdfs == Pdfs::Inline && !is_data_url(url) {
            "is a PDF's URL, which Chat Completions does not take. Download it and give its path, or set api: 'responses'".into()
        } else if all_pages > rules.most_pages {
            let most = rules.most_pages;
            format!("brings the request to {all_pages} pages, and {model} takes {most}. Send fewer at a time")
        } else if megabytes(bytes) > rules.most_pdf_megabytes {
            let (size, most) = (megabytes(bytes), rules.most_pdf_megabytes);
            format!(
                "brings the request's PDFs to {size} MB in base64, and {model} takes {most} MB. Send fewer at a time"
            )
        } else {
            continue;
        };
        return Err(Error::new(Code::BadFile, format!("Attachment \"{}\" {why}.", excerpt(name))));
    }
    Ok(())
}

/// The bytes of text that would cost about as much. A file's own size says little: a scan is large, and a book small.
pub fn weight(attachment: &Attachment) -> usize {
    match attachment {
        Attachment::Image(url) => url.len().min(MOST_BYTES_PER_IMAGE),
        Attachment::Pdf { pages, .. } => pages.unwrap_or(ASSUMED_PAGES) as usize * BYTES_PER_PAGE,
        Attachment::Text { text, .. } => text.len(),
    }
}

impl Request<'_> {
    /// The size by which budgets and rate limits estimate its tokens, given that of its body.
    pub fn weight(&self, body_bytes: usize) -> usize {
        self.attachments()
            .fold(body_bytes, |bytes, one| (bytes + weight(one)).saturating_sub(one.content().len()))
    }
}

/// A message's text and then its text files, for a format that has no part for one.
pub fn with_text_files<'a>(text: &'a str, attachments: &[Attachment]) -> Cow<'a, str> {
    let mut all = Cow::Borrowed(text);
    for attachment in attachments {
        if let Attachment::Text { name, text } = attachment {
            let gap = if all.is_empty() { "" } else { "\n\n" };
            all.to_mut().extend([gap, "File \"", name, "\":\n", text]);
        }
    }
    all
}

/// A URL, taken apart for the formats that have no data URLs.
pub enum Data<'a> {
    Inline { media_type: &'a str, base64: &'a str },
    Remote(&'a str),
}

impl<'a> Data<'a> {
    pub fn of(url: &'a str) -> Result<Self> {
        if !is_data_url(url) {
            return Ok(Self::Remote(url));
        }
        let inline = url["data:".len()..].split_once(',').and_then(|(head, base64)| {
            let media_type =
                head.strip_suffix(";base64")?.split(';').next().filter(|kind| !kind.is_empty())?;
            Some(Self::Inline { media_type, base64 })
        });
        // Only an image's URL is sent as it was given.
        inline.ok_or_else(|| {
            let message =
                format!("Image \"{}\" must start like data:image/png;base64, for this model.", excerpt(url));
            Error::new(Code::BadImage, message)
        })
    }
}
