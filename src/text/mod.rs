//! Small pieces of text for messages.

pub mod address;
pub mod diff;
pub mod purl;
pub mod secrets;

pub use secrets::without_passwords;
use std::{path::Path, time::Duration};

/// Items separated by commas, or "none".
pub fn listed<S: ToString>(items: impl IntoIterator<Item = S>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() {
        return "none".into();
    }
    items.join(", ")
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
