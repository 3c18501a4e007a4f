//! Text with placeholders such as `{prefix}`.

use crate::suggest;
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
    Option(String),
    GpuTargets { commas: bool },
}

impl Part {
    fn placeholder(inner: &str) -> Option<Self> {
        let (name, argument) = inner
            .split_once(':')
            .map_or((inner, None), |(n, a)| (n, Some(a)));
        let argument_is_name = argument.is_some_and(super::is_name);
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
        let (mut parts, mut rest) = (Vec::new(), text);
        while let Some(at) = rest.find('{') {
            let (before, from) = rest.split_at(at);
            parts.push(Part::Text(before.into()));
            let known = |text| {
                let (inner, after) = braced(text)?;
                Some((Part::placeholder(inner)?, inner, after))
            };
            let escaped = known(&from[1..]).filter(|(.., after)| after.starts_with('}'));
            let (part, after) = match (escaped, known(from)) {
                (Some((_, inner, after)), _) => (Part::Text(format!("{{{inner}}}")), &after[1..]),
                (_, Some((part, _, after))) if !before.ends_with('$') => (part, after),
                _ => (Part::Text("{".into()), &from[1..]),
            };
            parts.push(part);
            rest = after;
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
        self.0.iter().find_map(|part| {
            let Part::Text(text) = part else { return None };
            text.match_indices('{').find_map(|(at, _)| {
                let (inner, _) = braced(&text[at..]).filter(|_| !text[..at].ends_with('$'))?;
                let name = inner
                    .split(':')
                    .next()
                    .filter(|_| Part::placeholder(inner).is_none())?;
                Some((inner.to_owned(), suggest::nearest(name, NAMES)?))
            })
        })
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
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        Ok(Self::parse(text))
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => {
                let mut rest = text.as_str();
                while let Some(at) = rest.find('{') {
                    let (before, from) = rest.split_at(at);
                    rest = match braced(from).filter(|_| !before.ends_with('$')) {
                        Some((inner, after)) if Self::placeholder(inner).is_some() => {
                            write!(f, "{before}{{{{{inner}}}}}").map(|()| after)?
                        }
                        _ => write!(f, "{before}{{").map(|()| &from[1..])?,
                    };
                }
                f.write_str(rest)
            }
            Self::Prefix => f.write_str("{prefix}"),
            Self::Dep(name) => write!(f, "{{dep:{name}}}"),
            Self::Toolchain => f.write_str("{toolchain}"),
            Self::Source => f.write_str("{source}"),
            Self::Build => f.write_str("{build}"),
            Self::Version(None) => f.write_str("{version}"),
            Self::Version(Some(name)) => write!(f, "{{version:{name}}}"),
            Self::Option(name) => write!(f, "{{option:{name}}}"),
            Self::GpuTargets { commas: false } => f.write_str("{gpu_targets}"),
            Self::GpuTargets { commas: true } => f.write_str("{gpu_targets:,}"),
        }
    }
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
