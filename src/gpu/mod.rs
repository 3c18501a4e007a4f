//! GPU target ids, such as `gfx90a:xnack+`, and lists of them.

mod fit;
mod processors;

use crate::{suggest, text::listed};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt, str::FromStr};

/// An alias, since serde would take a written `&str` for a borrow from its input.
type Processor = &'static str;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Target {
    processor: Processor,
    sramecc: Option<bool>,
    xnack: Option<bool>,
}

impl Target {
    pub fn processor(&self) -> &'static str {
        self.processor
    }

    pub fn is_integrated(&self) -> bool {
        processors::is_integrated(self.processor)
    }
}

/// The canonical spelling of an id found in a file, which may be of a processor too new to know.
pub fn canonical(id: &str) -> String {
    id.parse::<Target>()
        .map_or(id.to_owned(), |target| target.to_string())
}

impl FromStr for Target {
    type Err = String;

    /// Reads a target id or a product name, in any case.
    fn from_str(text: &str) -> Result<Self, String> {
        let lower = text.trim().to_lowercase();
        let mut parts = lower.split(':').map(str::trim);
        let name = parts.next().unwrap_or_default();
        let processor = processors::find(name).ok_or_else(|| {
            let otherwise = "name a target such as gfx90a, or a product such as mi300x";
            let hint = suggest::hint(&processors::squash(name), processors::names(), otherwise);
            format!("unknown GPU `{}`\n{hint}", text.trim())
        })?;
        let mut target = Self {
            processor,
            sramecc: None,
            xnack: None,
        };
        for part in parts {
            let feature = part.trim_end_matches(['+', '-']);
            let slot = match feature {
                "sramecc" => &mut target.sramecc,
                "xnack" => &mut target.xnack,
                _ => {
                    let hint = suggest::hint(feature, ["sramecc", "xnack"], "use sramecc or xnack");
                    return Err(format!("unknown feature `{feature}` in `{text}`\n{hint}"));
                }
            };
            let on = match &part[feature.len()..] {
                "+" => true,
                "-" => false,
                _ => {
                    return Err(format!(
                        "`{text}` needs one sign after {feature}\nhint: write {feature}+ or {feature}-"
                    ));
                }
            };
            if !processors::has_feature(processor, feature) {
                return Err(format!(
                    "{processor} has no {feature} feature\nhint: leave it out"
                ));
            }
            if slot.replace(on).is_some() {
                return Err(format!("`{text}` names {feature} twice\nhint: keep one"));
            }
        }
        Ok(target)
    }
}

impl fmt::Display for Target {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(self.processor)?;
        for (feature, setting) in [("sramecc", self.sramecc), ("xnack", self.xnack)] {
            if let Some(on) = setting {
                write!(f, ":{feature}{}", if on { '+' } else { '-' })?;
            }
        }
        Ok(())
    }
}

crate::document::string_type!(Target);

/// Targets that may be built together, in a canonical order and without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Targets(Vec<Target>);

impl Targets {
    pub fn new(targets: impl IntoIterator<Item = Target>) -> Result<Self, String> {
        let mut targets: Vec<_> = BTreeSet::from_iter(targets).into_iter().collect();
        let named = |target: &Target| (target.sramecc.is_some(), target.xnack.is_some());
        for pair in targets.windows(2) {
            if pair[0].processor == pair[1].processor && named(&pair[0]) != named(&pair[1]) {
                return Err(format!(
                    "{} and {} cannot be built together\nhint: name a feature in all ids of a processor or in none",
                    pair[0], pair[1]
                ));
            }
        }
        targets.sort_by_cached_key(Target::to_string);
        Ok(Self(targets))
    }

    pub fn iter(&self) -> impl Iterator<Item = &Target> {
        self.0.iter()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn joined(&self, separator: &str) -> String {
        self.iter()
            .map(Target::to_string)
            .collect::<Vec<_>>()
            .join(separator)
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&listed(self.iter()))
    }
}

/// What `--gpu` or a profile asks for.
#[derive(Clone, Debug, Default)]
pub enum GpuChoice {
    #[default]
    Auto,
    Named(Targets),
}

impl FromStr for GpuChoice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        let names = text
            .split([',', ';'])
            .filter(|name| !name.trim().is_empty());
        let targets = Targets::new(names.map(str::parse).collect::<Result<Vec<_>, _>>()?)?;
        if targets.is_empty() {
            return Err("the list of GPUs is empty\nhint: name one, or say `auto`".into());
        }
        Ok(Self::Named(targets))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::properties::seeded;
    use proptest::prelude::*;

    fn canonical(text: &str) -> Result<String, String> {
        match text.parse()? {
            GpuChoice::Named(targets) => Ok(targets.joined(";")),
            GpuChoice::Auto => Ok("auto".into()),
        }
    }

    #[test]
    fn lists_become_canonical() {
        assert_eq!(
            canonical(" MI300X; GFX90A:xnack+:sramecc-,gfx942,").unwrap(),
            "gfx90a:sramecc-:xnack+;gfx942"
        );
        assert_eq!(canonical("AMD Radeon RX 7900 XTX").unwrap(), "gfx1100");
        assert_eq!(
            canonical("Radeon VII,gfx9-4-generic").unwrap(),
            "gfx9-4-generic;gfx906"
        );
    }

    #[test]
    fn bad_lists_say_why() {
        for (text, cause) in [
            ("gxf1032", "did you mean `gfx1032`"),
            ("gfx1100:xnack+", "has no xnack"),
            ("gfx90a:xnack", "one sign"),
            ("gfx90a:xnack+:xnack-", "twice"),
            ("gfx90a,gfx90a:xnack+", "cannot be built together"),
            (
                "gfx90a:xnack+,gfx90a:sramecc+:xnack-",
                "cannot be built together",
            ),
            (";", "empty"),
        ] {
            assert!(canonical(text).unwrap_err().contains(cause), "{text}");
        }
    }

    proptest! {
        #![proptest_config(seeded(256))]

        #[test]
        fn order_and_repeats_do_not_matter(
            names in prop::collection::vec("gfx(90a|942|1100)(:xnack[+-])?(:sramecc[+-])?", 1..4)
        ) {
            let forward = canonical(&names.join(","));
            let doubled: Vec<_> = names.iter().rev().chain(&names).cloned().collect();
            prop_assert_eq!(forward.clone().ok(), canonical(&doubled.join(";")).ok());
            if let Ok(text) = forward {
                prop_assert_eq!(canonical(&text), Ok(text));
            }
        }
    }
}
