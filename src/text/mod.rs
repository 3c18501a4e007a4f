//! Small pieces of text for messages.

pub mod address;

use regex::Regex;
use std::{borrow::Cow, path::Path, sync::LazyLock, time::Duration};

/// Items separated by commas, or "none".
pub fn listed<S: ToString>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        return "none".into();
    }
    items.join(", ")
}

/// Hides the credentials of every URL in `text`: before its host, and in its query.
pub fn without_passwords(text: &str) -> Cow<'_, str> {
    static CREDENTIALS: LazyLock<Regex> = LazyLock::new(|| {
        // A password may hold a slash; a port is all digits.
        let user = r"(://)(?:[^/\s:]+:[0-9]*[^0-9/\s]\S*|[^/\s]*)(@)";
        let query = r"([?&][a-z_-]*(?:token|sig|signature|key|secret|password|credential)=)[^&\s]+";
        Regex::new(&format!("(?i){user}|{query}")).expect("valid")
    });
    if !text.contains(['@', '?']) {
        return text.into();
    }
    CREDENTIALS.replace_all(text, "$1$3***$2")
}

pub fn duration(time: Duration) -> String {
    match time.as_secs() {
        0..60 => format!("{:.1} s", time.as_secs_f32()),
        seconds => format!("{} min {:02} s", seconds / 60, seconds % 60),
    }
}

/// A path as one word of a command for the user to paste.
pub fn shell_word(path: &Path) -> String {
    let text = path.to_string_lossy();
    shlex::try_quote(&text).map_or(text.to_string(), Into::into)
}
