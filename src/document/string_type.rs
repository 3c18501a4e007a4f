//! Types that are written as strings.

/// Lets a type with `FromStr` and `Display` be a string to serde and in the JSON Schema.
macro_rules! string_type {
    ($name:ident) => {
        impl TryFrom<String> for $name {
            type Error = String;

            fn try_from(text: String) -> Result<Self, String> {
                // Serde carries only a string. `Document::parse` takes the hints out again.
                text.parse::<Self>().map_err(|error| error.to_text())
            }
        }

        impl From<$name> for String {
            fn from(value: $name) -> String {
                value.to_string()
            }
        }

        impl schemars::JsonSchema for $name {
            fn schema_name() -> std::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
                schemars::json_schema!({ "type": "string" })
            }
        }
    };
}
pub(crate) use string_type;
