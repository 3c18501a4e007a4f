//! One GPU target id: a processor, and the features that it turns on or off.

use super::{
    processors::{self, Feature},
    spelling,
};
use crate::diagnostic::{Diagnostic, suggest};
use serde::{Deserialize, Serialize};
use std::{fmt, str::FromStr};

/// An alias, since serde's derive would try to borrow a field spelled `&str` from its input.
type Processor = &'static str;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    pub(super) processor: Processor,
    pub(super) sramecc: Option<bool>,
    pub(super) xnack: Option<bool>,
}

impl Target {
    pub fn processor(&self) -> &'static str {
        self.processor
    }

    pub fn is_integrated(&self) -> bool {
        processors::is_integrated(self.processor)
    }

    /// Another processor whose code this one runs, and the value of HSA_OVERRIDE_GFX_VERSION that
    /// makes ROCm load that code.
    pub fn stand_in(&self) -> Option<(Target, String)> {
        let name = processors::runs_code_of(self.processor)?;
        let number = name.strip_prefix("gfx")?;
        let (major, rest) = number.split_at(number.len() - 2);
        let minor = u8::from_str_radix(&rest[..1], 16).ok()?;
        let stepping = u8::from_str_radix(&rest[1..], 16).ok()?;
        Some((name.parse().ok()?, format!("{major}.{minor}.{stepping}")))
    }
}

/// The canonical spelling of an id found in a file, which may be of a processor too new to know.
pub fn canonical(id: &str) -> String {
    id.parse::<Target>()
        .map_or(id.to_owned(), |target| target.to_string())
}

impl FromStr for Target {
    type Err = Diagnostic;

    /// Reads a target id or a product name, in any case.
    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        let lower = text.trim().to_lowercase();
        let mut parts = lower.split(':').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let Some(processor) = spelling::processor(name) else {
            let hint = match spelling::suggestion(name) {
                Some(known) => format!("did you mean `{known}`?"),
                None => "name a target such as gfx90a, or a product such as mi300x".into(),
            };
            return Err(diagnostic!("unknown GPU `{}`", text.trim()).hint(hint));
        };
        let mut target = Self {
            processor,
            sramecc: None,
            xnack: None,
        };
        for part in parts {
            let (feature, on) = parse_setting(part, text)?;
            if !processors::has_feature(processor, feature) {
                return Err(
                    diagnostic!("{processor} has no {feature} feature").hint("leave it out")
                );
            }
            let setting = match feature {
                Feature::Sramecc => &mut target.sramecc,
                Feature::Xnack => &mut target.xnack,
            };
            if setting.is_some() {
                return Err(diagnostic!("`{text}` names {feature} twice").hint("keep one"));
            }
            *setting = Some(on);
        }
        Ok(target)
    }
}

/// Reads a part of `id` such as `xnack+`.
fn parse_setting(part: &str, id: &str) -> Result<(Feature, bool), Diagnostic> {
    let name = part.trim_end_matches(['+', '-']);
    let feature = match name {
        "sramecc" => Feature::Sramecc,
        "xnack" => Feature::Xnack,
        _ => {
            let hint = suggest::did_you_mean(name, ["sramecc", "xnack"], "use sramecc or xnack");
            return Err(diagnostic!("unknown feature `{name}` in `{id}`").hint(hint));
        }
    };
    match &part[name.len()..] {
        "+" => Ok((feature, true)),
        "-" => Ok((feature, false)),
        _ => Err(diagnostic!("`{id}` needs one sign after {feature}")
            .hint(format!("write {feature}+ or {feature}-"))),
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.processor)?;
        for (feature, setting) in [
            (Feature::Sramecc, self.sramecc),
            (Feature::Xnack, self.xnack),
        ] {
            if let Some(on) = setting {
                write!(f, ":{feature}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

crate::document::string_type!(Target);
