//! The values of options.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(
    untagged,
    expecting = "an option is true, false, an integer or a string"
)]
pub enum Value {
    Boolean(bool),
    Integer(i64),
    Text(String),
}

impl Value {
    /// This value as the type of `model`. Text from the command line is converted.
    pub fn like(&self, model: &Self) -> Option<Self> {
        match (self, model) {
            (Self::Text(text), Self::Boolean(_)) => match text.to_lowercase().as_str() {
                "true" | "on" | "yes" | "1" => Some(Self::Boolean(true)),
                "false" | "off" | "no" | "0" => Some(Self::Boolean(false)),
                _ => None,
            },
            (Self::Text(text), Self::Integer(_)) => text.parse().ok().map(Self::Integer),
            _ => (self.kind() == model.kind()).then(|| self.clone()),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Boolean(_) => "true or false",
            Self::Integer(_) => "an integer",
            Self::Text(_) => "a string",
        }
    }

    /// How builds see the value.
    pub fn for_build(&self) -> String {
        match self {
            Self::Boolean(true) => "ON".into(),
            Self::Boolean(false) => "OFF".into(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Value {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Boolean(value) => value.fmt(f),
            Self::Integer(value) => value.fmt(f),
            Self::Text(value) => value.fmt(f),
        }
    }
}
