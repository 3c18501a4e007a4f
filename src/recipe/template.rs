//! Text with placeholders such as `{prefix}`.

use super::{name::is_name, version::Version};
use crate::diagnostic::{Diagnostic, suggest};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

const NAMES: [&str; 8] = [
    "prefix",
    "dep",
    "toolchain",
    "source",
    "build",
    "version",
    "option",
    "gpu_targets",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Part {
    Text(String),
    Prefix,
    Dep(String),
    Toolchain,
    Source,
    Build,
    Version(Option<String>),
    /// What an export makes of `Version`, so that it can write the ecosystem's variable for it.
    VersionOf {
        package: String,
        version: Version,
    },
    Option(String),
    GpuTargets {
        commas: bool,
    },
}

impl Part {
    fn placeholder(inner: &str) -> Option<Self> {
        let (name, argument) = match inner.split_once(':') {
            Some((name, argument)) => (name, Some(argument)),
            None => (inner, None),
        };
        let argument_is_name = argument.is_some_and(is_name);
        Some(match (name, argument) {
            ("prefix", None) => Self::Prefix,
            ("toolchain", None) => Self::Toolchain,
            ("source", None) => Self::Source,
            ("build", None) => Self::Build,
            ("version", None) => Self::Version(None),
            ("gpu_targets", None | Some(",")) => Self::GpuTargets {
                commas: argument.is_some(),
            },
            ("dep", Some(name)) if argument_is_name => Self::Dep(name.into()),
            ("version", Some(name)) if argument_is_name => Self::Version(Some(name.into())),
            ("option", Some(name)) if argument_is_name => Self::Option(name.into()),
            _ => return None,
        })
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Template(Vec<Part>);

/// What stands between a leading `{` and the next `}`, and what follows.
fn braced(text: &str) -> Option<(&str, &str)> {
    let rest = text.strip_prefix('{')?;
    let (inner, after) = rest.split_at(rest.find(['{', '}'])?);
    Some((inner, after.strip_prefix('}')?))
}

impl Template {
    pub fn literal(text: impl Into<String>) -> Self {
        Self::from_iter([Part::Text(text.into())])
    }

    pub fn parse(text: &str) -> Self {
        let mut parts = Vec::new();
        let mut rest = text;
        while let Some(at) = rest.find('{') {
            let (before, from_brace) = rest.split_at(at);
            let after_brace = &from_brace[1..];
            parts.push(Part::Text(before.into()));
            if let Some((inner, after)) = braced(after_brace)
                && Part::placeholder(inner).is_some()
                && let Some(after) = after.strip_prefix('}')
            {
                // `{{prefix}}` is the text `{prefix}`.
                parts.push(Part::Text(format!("{{{inner}}}")));
                rest = after;
            } else if let Some((inner, after)) = braced(from_brace)
                && let Some(placeholder) = Part::placeholder(inner)
                // `${prefix}` belongs to the shell or to CMake.
                && !before.ends_with('$')
            {
                parts.push(placeholder);
                rest = after;
            } else {
                parts.push(Part::Text("{".into()));
                rest = after_brace;
            }
        }
        parts.push(Part::Text(rest.into()));
        parts.into_iter().collect()
    }

    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The text with each placeholder replaced by what `value` gives for it.
    pub fn render(&self, value: impl Fn(&Part) -> String) -> String {
        let text = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            placeholder => value(placeholder),
        };
        self.0.iter().map(text).collect()
    }

    /// A word in braces that is nearly a placeholder, and the one it is near.
    pub fn likely_typo(&self) -> Option<(String, &'static str)> {
        for part in &self.0 {
            let Part::Text(text) = part else { continue };
            for (at, _) in text.match_indices('{') {
                let Some((inner, _)) = braced(&text[at..]) else {
                    continue;
                };
                if text[..at].ends_with('$') || Part::placeholder(inner).is_some() {
                    continue;
                }
                let name = inner.split_once(':').map_or(inner, |(name, _)| name);
                if let Some(nearest) = suggest::nearest(name, NAMES) {
                    return Some((inner.to_owned(), nearest));
                }
            }
        }
        None
    }
}

impl FromIterator<Part> for Template {
    /// Joins neighbouring text, so that equal templates have equal parts.
    fn from_iter<I: IntoIterator<Item = Part>>(items: I) -> Self {
        let mut parts = Vec::new();
        for part in items {
            match (parts.last_mut(), part) {
                (_, Part::Text(text)) if text.is_empty() => {}
                (Some(Part::Text(last)), Part::Text(text)) => last.push_str(&text),
                (_, part) => parts.push(part),
            }
        }
        Self(parts)
    }
}

impl FromStr for Template {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        Ok(Self::parse(text))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => write_escaped(f, text),
            Self::Prefix => f.write_str("{prefix}"),
            Self::Dep(name) => write!(f, "{{dep:{name}}}"),
            Self::Toolchain => f.write_str("{toolchain}"),
            Self::Source => f.write_str("{source}"),
            Self::Build => f.write_str("{build}"),
            Self::Version(None) => f.write_str("{version}"),
            Self::Version(Some(name)) => write!(f, "{{version:{name}}}"),
            Self::VersionOf { version, .. } => write!(f, "{version}"),
            Self::Option(name) => write!(f, "{{option:{name}}}"),
            Self::GpuTargets { commas: false } => f.write_str("{gpu_targets}"),
            Self::GpuTargets { commas: true } => f.write_str("{gpu_targets:,}"),
        }
    }
}

/// Writes plain text, doubling the braces around whatever would be read as a placeholder.
fn write_escaped(f: &mut fmt::Formatter, text: &str) -> fmt::Result {
    let mut rest = text;
    while let Some(at) = rest.find('{') {
        let (before, from_brace) = rest.split_at(at);
        f.write_str(before)?;
        if let Some((inner, after)) = braced(from_brace)
            && Part::placeholder(inner).is_some()
            && !before.ends_with('$')
        {
            write!(f, "{{{{{inner}}}}}")?;
            rest = after;
        } else {
            f.write_str("{")?;
            rest = &from_brace[1..];
        }
    }
    f.write_str(rest)
}

impl fmt::Display for Template {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.0.iter().try_for_each(|part| part.fmt(f))
    }
}

crate::document::string_type!(Template);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_known_placeholders_are_replaced() {
        let text = "{prefix} ${prefix} {{prefix}} {print $1} {a,b} {dep:hip}/x {";
        let template = Template::parse(text);
        assert_eq!(
            template.render(|_| "P".into()),
            "P ${prefix} {prefix} {print $1} {a,b} P/x {"
        );
        assert_eq!(template.to_string(), text);
    }

    #[test]
    fn near_misses_are_noticed() {
        assert_eq!(
            Template::parse("-DA={prefx}").likely_typo(),
            Some(("prefx".into(), "prefix"))
        );
        assert_eq!(
            Template::parse("${prefx} {{prefix}} {x}").likely_typo(),
            None
        );
    }
}
