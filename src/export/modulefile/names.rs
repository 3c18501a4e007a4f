//! The names that an environment's module gets by default.

use crate::environment::generation::Generation;

/// One version for each GPU type. Module tools give `:` and `+` meanings of their own.
pub fn default_name(generation: &Generation) -> String {
    let plain = |target: &str| {
        let features = target.split(':').map(|part| match part.strip_suffix('-') {
            Some(feature) => format!("no{feature}"),
            None => part.trim_end_matches('+').to_owned(),
        });
        features.collect::<Vec<_>>().join("_")
    };
    let version = generation
        .gpu_targets()
        .into_iter()
        .map(plain)
        .collect::<Vec<_>>()
        .join("-");
    format!("rocm/{}", if version.is_empty() { "any" } else { &version })
}

/// `default_name` with the requested packages' versions, which tells two releases apart.
pub fn versioned_name(generation: &Generation) -> String {
    const MOST_NAMED: usize = 3;
    let mut name = default_name(generation);
    let members = generation.packages.iter();
    let requested = members.filter(|(package, _)| generation.requested.contains(*package));
    for (package, member) in requested.take(MOST_NAMED) {
        name += &format!("-{package}-{}", member.version).replace('+', "_");
    }
    name
}
