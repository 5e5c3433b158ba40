//! What ties each request and each callback to the type of its reply, here and in `js/generated/wire.ts`.

use std::marker::PhantomData;

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::HostRequest;

/// One of the user's functions, by the number that the host gave it.
#[derive(Debug, Deserialize)]
#[serde(transparent, bound = "")]
#[cfg_attr(
    test,
    derive(ts_rs::TS),
    ts(
        export,
        export_to = "wire.ts",
        type = "number & { signature?: (argument: Args) => Ret }",
        bound = "Args: ts_rs::TS, Ret: ts_rs::TS"
    )
)]
pub struct Callback<Args, Ret> {
    pub id: u32,
    signature: PhantomData<fn(Args) -> Ret>,
}

// Deriving these would require them of `Args` and `Ret`.
impl<Args, Ret> Copy for Callback<Args, Ret> {}

impl<Args, Ret> Clone for Callback<Args, Ret> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<Args: Serialize, Ret> Callback<Args, Ret> {
    pub fn with(self, argument: Args) -> HostRequest {
        // Only a map whose keys are not text has no JSON form, and no argument holds one.
        HostRequest::Call { callback: self.id, argument: serde_json::to_value(argument).unwrap_or_default() }
    }
}

/// A request whose reply the engine waits for.
pub trait Query: Into<HostRequest> {
    type Reply: DeserializeOwned;
}

/// A reply that says only that the work is done.
#[derive(Deserialize)]
#[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts", type = "unknown"))]
pub struct Done(IgnoredAny);

/// Declares an enum of requests. Each of the `queries` also becomes a struct that implements [`Query`].
/// `$replies` lists their replies by request type, for TypeScript to check the host against.
macro_rules! requests {
    (
        enum $requests:ident, $replies:ident;
        queries {
            $($(#[$doc:meta])* $query:ident { $($(#[$meta:meta])* $field:ident: $type:ty),* $(,)? } -> $reply:ty;)*
        }
        others { $($others:tt)* }
    ) => {
        #[derive(serde::Serialize)]
        #[serde(tag = "type", rename_all = "camelCase", rename_all_fields = "camelCase")]
        #[cfg_attr(test, derive(ts_rs::TS), ts(export, export_to = "wire.ts"))]
        pub enum $requests {
            $($(#[$doc])* $query { $($(#[$meta])* $field: $type),* },)*
            $($others)*
        }

        #[cfg(test)]
        #[derive(ts_rs::TS)]
        #[ts(export, export_to = "wire.ts", rename_all = "camelCase")]
        #[allow(dead_code, non_snake_case)]
        struct $replies {
            $($query: $reply),*
        }

        $(
            $(#[$doc])*
            pub struct $query {
                $(pub $field: $type),*
            }

            impl $crate::host::protocol::Query for $query {
                type Reply = $reply;
            }

            impl From<$query> for $crate::host::HostRequest {
                fn from($query { $($field),* }: $query) -> Self {
                    Self::from($requests::$query { $($field),* })
                }
            }
        )*
    };
}
pub(super) use requests;
