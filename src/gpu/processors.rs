//! The AMD GPU processors, their features, and the products that hold them.

const BOTH_FEATURES: &str = "gfx906 gfx908 gfx90a gfx940 gfx941 gfx942 gfx950 gfx9-4-generic";
const XNACK_ONLY: &str = "gfx801 gfx810 gfx900 gfx902 gfx904 gfx909 gfx90c \
    gfx1010 gfx1011 gfx1012 gfx1013 gfx9-generic gfx10-1-generic";
const NO_FEATURES: &str = "gfx802 gfx803 gfx805 gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 \
    gfx1036 gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153 gfx1200 gfx1201 \
    gfx10-3-generic gfx11-generic gfx12-generic";
const INTEGRATED: &str = "gfx902 gfx909 gfx90c gfx1033 gfx1035 gfx1036 gfx1103";

/// The processors that run the code of each generic target.
const FAMILIES: &[(&str, &str)] = &[
    ("gfx9-generic", "gfx900 gfx902 gfx904 gfx906 gfx909 gfx90c"),
    ("gfx9-4-generic", "gfx942 gfx950"),
    ("gfx10-1-generic", "gfx1010 gfx1011 gfx1012 gfx1013"),
    (
        "gfx10-3-generic",
        "gfx1030 gfx1031 gfx1032 gfx1033 gfx1034 gfx1035 gfx1036",
    ),
    (
        "gfx11-generic",
        "gfx1100 gfx1101 gfx1102 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153",
    ),
    ("gfx12-generic", "gfx1200 gfx1201"),
];

/// Product names as `squash` leaves them.
const PRODUCTS: &[(&str, &str)] = &[
    ("gfx906", "mi50 mi60 vii"),
    ("gfx908", "mi100"),
    ("gfx90a", "mi210 mi250 mi250x"),
    ("gfx942", "mi300a mi300x mi308x mi325x"),
    ("gfx950", "mi350x mi355x"),
    ("gfx1030", "rx6800 rx6800xt rx6900xt rx6950xt w6800 v620"),
    ("gfx1031", "rx6700 rx6700xt rx6750xt"),
    ("gfx1032", "rx6600 rx6600xt rx6650xt w6600"),
    ("gfx1034", "rx6400 rx6500xt"),
    ("gfx1100", "rx7900xtx rx7900xt rx7900gre w7800 w7900"),
    ("gfx1101", "rx7700xt rx7800xt w7700 v710"),
    ("gfx1102", "rx7600 rx7700s w7500 w7600"),
    ("gfx1103", "780m"),
    ("gfx1150", "880m 890m strixpoint"),
    ("gfx1151", "8040s 8050s 8060s strixhalo"),
    ("gfx1200", "rx9060 rx9060xt"),
    ("gfx1201", "rx9070 rx9070xt rx9070gre r9700"),
];

fn processors() -> impl Iterator<Item = &'static str> {
    [BOTH_FEATURES, XNACK_ONLY, NO_FEATURES]
        .into_iter()
        .flat_map(str::split_whitespace)
}

fn among(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|item| item == name)
}

/// Every processor and product name.
pub fn names() -> impl Iterator<Item = &'static str> {
    processors().chain(
        PRODUCTS
            .iter()
            .flat_map(|(_, names)| names.split_whitespace()),
    )
}

/// A lower-case name without brands and spacing: "amd radeon rx 7900-xt" gives "rx7900xt".
pub fn squash(name: &str) -> String {
    let words = name.split([' ', '-', '_']);
    words
        .filter(|word| !among("amd instinct radeon ai pro", word))
        .collect()
}

/// The processor that a lower-case processor or product name means.
pub fn find(name: &str) -> Option<&'static str> {
    processors()
        .find(|processor| *processor == name)
        .or_else(|| {
            let product = squash(name);
            PRODUCTS
                .iter()
                .find(|(_, names)| among(names, &product))
                .map(|(processor, _)| *processor)
        })
}

/// The members of a generic target, or else the processor itself.
pub fn members(processor: &'static str) -> impl Iterator<Item = &'static str> {
    let family = FAMILIES.iter().find(|(generic, _)| *generic == processor);
    family
        .map_or(processor, |(_, members)| members)
        .split_whitespace()
}

pub fn has_feature(processor: &str, feature: &str) -> bool {
    among(BOTH_FEATURES, processor) || feature == "xnack" && among(XNACK_ONLY, processor)
}

pub fn is_integrated(processor: &str) -> bool {
    among(INTEGRATED, processor) || processor.starts_with("gfx115")
}
