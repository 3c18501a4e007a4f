//! GPU names as people and tools write them.

use super::processors;
use crate::diagnostic::suggest;

/// Words that do not tell one processor from another.
const FILLER_WORDS: [&str; 15] = [
    "amd", "ati", "instinct", "radeon", "ai", "pro", "tm", "r", "graphics", "gpu", "series", "oam",
    "vf", "hf", "pcie",
];

/// What rocminfo and the offload bundler put before a target id.
const TRIPLE: &str = "amdgcn-amd-amdhsa--";

/// The processor that a lower-case name means.
pub fn processor(name: &str) -> Option<&'static str> {
    let name = name.strip_prefix(TRIPLE).unwrap_or(name);
    if let Some(processor) = processors::find(name) {
        return Some(processor);
    }
    // lspci writes "Navi 31 [Radeon RX 7900 XT/7900 XTX]". All its products must agree.
    let products = match name.rsplit_once('[') {
        Some((_, rest)) => rest.split(']').next().unwrap_or(rest),
        None => name,
    };
    let mut found = products.split('/').map(of_product);
    let first = found.next()??;
    found.all(|other| other == Some(first)).then_some(first)
}

fn of_product(name: &str) -> Option<&'static str> {
    let key = product_key(name);
    processors::find(&key).or_else(|| processors::find(&format!("rx{key}")))
}

/// A name without brands, spacing and memory size: "amd radeon pro w7800 48gb" gives "w7800".
fn product_key(name: &str) -> String {
    let is_memory_size = |word: &str| {
        word.strip_suffix("gb")
            .is_some_and(|size| size.parse::<u32>().is_ok())
    };
    name.split(|letter: char| !letter.is_ascii_alphanumeric())
        .filter(|word| !FILLER_WORDS.contains(word) && !is_memory_size(word))
        .collect()
}

/// A known name that `wrong` may be a typo of. The suggestion must have the same model number,
/// since a nearby number is often a different processor.
pub fn suggestion(wrong: &str) -> Option<&'static str> {
    let key = product_key(wrong);
    // Here the letters are hexadecimal digits, and so a part of the number.
    if key.starts_with("gfx") {
        return None;
    }
    let digits = |name: &str| name.replace(|letter: char| !letter.is_ascii_digit(), "");
    let same_number = processors::names().filter(|name| digits(name) == digits(&key));
    suggest::nearest(&key, same_number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn products_are_read_as_tools_print_them() {
        for (name, expected) in [
            ("AMD Instinct MI300X OAM", "gfx942"),
            ("AMD Instinct™ MI300X VF", "gfx942"),
            ("Aldebaran/MI200 [Instinct MI250X/MI250]", "gfx90a"),
            (
                "Navi 31 [Radeon RX 7900 XT/7900 XTX/7900 GRE/7900M]",
                "gfx1100",
            ),
            ("AMD Radeon(TM) 8060S Graphics", "gfx1151"),
            ("AMD Radeon PRO W7800 48GB", "gfx1100"),
            ("AMD Radeon AI PRO R9700", "gfx1201"),
            ("7900XTX", "gfx1100"),
            ("RX 7600 XT", "gfx1102"),
            ("amdgcn-amd-amdhsa--gfx1250", "gfx1250"),
        ] {
            assert_eq!(processor(&name.to_lowercase()), Some(expected), "{name}");
        }
        assert_eq!(processor("mi250x/mi300x"), None);
    }

    #[test]
    fn a_suggestion_keeps_the_model_number() {
        assert_eq!(suggestion("gxf1032"), Some("gfx1032"));
        assert_eq!(suggestion("mi300z"), Some("mi300"));
        for wrong in ["mi400x", "rx7950xt", "gfx1104", "gfx90b", "gxf943"] {
            assert_eq!(suggestion(wrong), None, "{wrong}");
        }
    }
}
