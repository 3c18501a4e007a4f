//! Entries of a recipe that may have a `when` condition.

use super::{condition::Condition, template::Template};
use crate::{
    diagnostic::Diagnostic,
    document::shorthand::{Entry, List, Shorthand},
};
use schemars::JsonSchema;
use serde::Deserialize;

/// Defines `{ KEY = …, when = "…" }`, for which a bare string is short.
macro_rules! conditional {
    ($name:ident, $key:ident: $type:ty, $expand:expr) => {
        #[derive(Clone, Debug, Deserialize, JsonSchema)]
        #[serde(deny_unknown_fields)]
        pub struct $name {
            pub $key: $type,
            pub when: Option<Condition>,
        }

        impl $name {
            /// An entry with no condition.
            pub fn always($key: $type) -> Entry<Self> {
                Entry(Self { $key, when: None })
            }
        }

        impl Shorthand for $name {
            fn expand(text: &str) -> Result<Self, Diagnostic> {
                Ok(Self::always($expand(text)).0)
            }
        }
    };
}

conditional!(Flags, flags: List<Template>, |text| List(vec![Template::parse(text)]));
conditional!(Variable, value: Template, Template::parse);
conditional!(Script, run: Template, Template::parse);
conditional!(Files, files: List<String>, |text| List(vec![String::from(text)]));
conditional!(Folder, path: String, String::from);
