//! The syntax of package URLs, for SBOMs and provenance.

/// A file of a Debian package. `version` is empty if it is not known.
pub fn debian(package: &str, version: &str, is_binary: bool, suite: &str) -> String {
    let qualifiers = [
        ("arch", (!is_binary).then(|| "source".to_owned())),
        ("distro", Some(suite.to_owned())),
    ];
    write(&["deb", "debian", package], version, &qualifiers)
}

/// `qualifiers` are in the order of their keys.
pub fn write(names: &[&str], version: &str, qualifiers: &[(&str, Option<String>)]) -> String {
    let mut purl = format!("pkg:{}", path(names.iter().copied()));
    if !version.is_empty() {
        purl += &format!("@{}", encoded(version));
    }
    let mut mark = '?';
    for (key, value) in qualifiers {
        if let Some(value) = value {
            purl += &format!("{mark}{key}={}", encoded(value));
            mark = '&';
        }
    }
    purl
}

pub fn path<'a>(segments: impl Iterator<Item = &'a str>) -> String {
    Vec::from_iter(segments.map(encoded)).join("/")
}

fn encoded(text: &str) -> String {
    let one = |byte: u8| match byte.is_ascii_alphanumeric() || b".-_~:".contains(&byte) {
        true => char::from(byte).to_string(),
        false => format!("%{byte:02X}"),
    };
    text.bytes().map(one).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn debians_purl_states_only_what_is_known() {
        assert_eq!(
            debian("rccl", "", false, "trixie"),
            "pkg:deb/debian/rccl?arch=source&distro=trixie"
        );
        assert_eq!(
            debian("libc++-dev", "1.0", true, "sid"),
            "pkg:deb/debian/libc%2B%2B-dev@1.0?distro=sid"
        );
    }
}
