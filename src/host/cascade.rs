//! What a run reports of a cascade.

use serde::{Deserialize, Serialize};

/// Who gave a row's answer, in a task with a cascade.
#[derive(Clone, Copy, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub enum AnsweredBy {
    Model,
    Cascade,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct CascadeCounts {
    /// Rows that the model answered, in this call or an earlier one.
    pub asked: usize,
    /// Rows that the cascade answered, each in place of a call.
    pub saved: usize,
    /// Rows that were drawn at random from those that the cascade would have answered, and put to the model.
    pub audited: usize,
    /// Those of them on which the two agreed.
    pub agreed: usize,
}

/// The rows with one answer. Those that were audited go by the model's.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct CascadeClass {
    /// Such as `refund`, or `angry: true` if the schema has several fields.
    pub answer: String,
    #[serde(flatten)]
    pub counts: CascadeCounts,
}

/// What one task's cascade did.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
pub struct CascadeReport {
    /// Those that came to it, failed ones included.
    pub rows: usize,
    #[serde(flatten)]
    pub counts: CascadeCounts,
    /// The share of all rows that have the model's answer, as the audit estimates it. `null` if the loop stopped short.
    pub agreement: Option<f64>,
    /// With 95% confidence, that share is at least this.
    pub bound: Option<f64>,
    pub classes: Vec<CascadeClass>,
}
