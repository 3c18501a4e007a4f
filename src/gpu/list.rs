//! Lists of GPU targets.

use super::target::Target;
use crate::{diagnostic::Diagnostic, text::listed};
use serde::{Deserialize, Serialize};
use std::{collections::BTreeSet, fmt, str::FromStr};

/// Targets that may be built together, in a canonical order and without repeats.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "Vec<Target>")]
pub struct Targets(Vec<Target>);

impl Targets {
    pub fn new(targets: impl IntoIterator<Item = Target>) -> Result<Self, Diagnostic> {
        let mut targets: Vec<_> = BTreeSet::from_iter(targets).into_iter().collect();
        let named_features = |target: &Target| (target.sramecc.is_some(), target.xnack.is_some());
        for pair in targets.windows(2) {
            let (first, second) = (&pair[0], &pair[1]);
            if first.processor == second.processor
                && named_features(first) != named_features(second)
            {
                return Err(diagnostic!("{first} and {second} cannot be built together")
                    .hint("name a feature in all ids of a processor or in none"));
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

impl TryFrom<Vec<Target>> for Targets {
    type Error = String;

    fn try_from(targets: Vec<Target>) -> Result<Self, String> {
        Self::new(targets).map_err(|error| error.to_text())
    }
}

impl fmt::Display for Targets {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&listed(self.iter()))
    }
}

/// What `--gpu` or a profile asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum GpuChoice {
    #[default]
    Auto,
    Named(Targets),
}

impl FromStr for GpuChoice {
    type Err = Diagnostic;

    fn from_str(text: &str) -> Result<Self, Diagnostic> {
        if text.trim().eq_ignore_ascii_case("auto") {
            return Ok(Self::Auto);
        }
        let mut named = Vec::new();
        for item in text.split([',', ';', '\n']) {
            named.extend(parse_item(item)?);
        }
        let targets = Targets::new(named)?;
        if targets.is_empty() {
            return Err(diagnostic!("the list of GPUs is empty").hint("name one, or say `auto`"));
        }
        Ok(Self::Named(targets))
    }
}

/// A product, whose name may have spaces, or else any number of one-word names.
fn parse_item(item: &str) -> Result<Vec<Target>, Diagnostic> {
    let error = match item.parse() {
        Ok(target) => return Ok(vec![target]),
        Err(error) => error,
    };
    let words: Vec<_> = item.split_whitespace().collect();
    let is_id = |word: &&str| word.to_lowercase().starts_with("gfx");
    let has_ids = words.iter().any(is_id);
    // rocm_agent_enumerator lists the CPU as gfx000.
    let gpus = words.into_iter().filter(|word| *word != "gfx000");
    match gpus.map(str::parse).collect() {
        Err(_) if !has_ids => Err(error),
        each_word => each_word,
    }
}

impl fmt::Display for GpuChoice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Auto => f.write_str("auto"),
            Self::Named(targets) => f.write_str(&targets.joined(",")),
        }
    }
}

crate::document::string_type!(GpuChoice);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::properties::seeded;
    use proptest::prelude::*;

    fn canonical(text: &str) -> Result<String, String> {
        match GpuChoice::try_from(text.to_owned())? {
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
    fn lists_are_read_as_other_tools_print_them() {
        for text in [
            "gfx1030 gfx1100",
            "gfx000\r\ngfx1030\r\ngfx1100\r\n",
            "gfx000 gfx1100\tgfx1030",
            "rx6800 w7900",
            "Radeon RX 6800 XT\nRadeon RX 7900 XTX",
        ] {
            assert_eq!(canonical(text).unwrap(), "gfx1030;gfx1100", "{text:?}");
        }
        assert!(canonical("gfx1030 gfx1").unwrap_err().contains("`gfx1`"));
        assert!(
            canonical("RX 7950 XT")
                .unwrap_err()
                .contains("`RX 7950 XT`")
        );
    }

    #[test]
    fn choices_and_lists_survive_json() {
        for text in [r#""auto""#, r#""gfx1100,gfx90a:xnack+""#] {
            let choice: GpuChoice = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::to_string(&choice).unwrap(), text);
        }
        let targets: Targets = serde_json::from_str(r#"["mi300x", "gfx1100"]"#).unwrap();
        assert_eq!(
            serde_json::to_string(&targets).unwrap(),
            r#"["gfx1100","gfx942"]"#
        );
        assert!(serde_json::from_str::<Targets>(r#"["gfx90a", "gfx90a:xnack+"]"#).is_err());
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
