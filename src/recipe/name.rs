//! The names of packages and options.

/// Whether `text` may name a package or an option. Such names are safe in paths and scripts.
pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && text
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "-_.+".contains(c))
}

/// The variable through which scripts read an option or a package's version, such as `OPTION_NAME`.
pub fn variable(kind: &str, name: &str) -> String {
    format!(
        "{kind}_{}",
        name.to_uppercase().replace(['-', '.', '+'], "_")
    )
}
