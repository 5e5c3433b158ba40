//! The file of results that a provider's batch ends with.

#![allow(clippy::unwrap_used)]

use super::{Answer, anthropic, failure, gemini, openai};
use crate::core::error::Code;

/// A download that broke off is refused, or gives the answers before the break and no other. Each answer can
/// be stored and read back. The first byte chooses the provider, and the second where the break is.
pub fn batches(bytes: &[u8]) {
    let [provider, share, file @ ..] = bytes else { return };
    let read = [openai::answers, anthropic::answers, gemini::answers][usize::from(provider % 3)];
    let stored = |file: &[u8]| {
        let answers = read(&String::from_utf8_lossy(file));
        let answers = answers.inspect_err(|error| assert_ne!(error.code, Code::Internal)).ok()?;
        let store = |(id, answer): (String, Option<Answer>)| {
            if let Some(Answer::Error { status, body }) = &answer {
                assert_ne!(failure::from_body(*status, body).code, Code::Internal);
            }
            let text = serde_json::to_string(&answer).unwrap();
            let back: Option<Answer> = serde_json::from_str(&text).unwrap();
            assert_eq!(serde_json::to_string(&back).unwrap(), text);
            (id, text)
        };
        Some(answers.into_iter().map(store).collect::<Vec<_>>())
    };
    if let (Some(whole), Some(part)) = (stored(file), stored(&file[..file.len() * usize::from(*share) / 256]))
    {
        assert!(whole.starts_with(&part));
    }
}
