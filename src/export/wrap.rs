//! Breaking prose and comments into lines.

/// Breaks long lines at single spaces, but never before a word that `may_start` refuses.
pub fn wrap(text: &str, width: usize, may_start: impl Fn(&str) -> bool) -> Vec<String> {
    let mut lines = Vec::new();
    for given in text.lines() {
        let mut words = given.trim_end().split(' ');
        let mut line = words.next().unwrap_or_default().to_owned();
        for word in words {
            let is_full = line.chars().count() + 1 + word.chars().count() > width;
            if is_full && !word.is_empty() && may_start(word) {
                lines.push(line.trim_end().to_owned());
                line = word.to_owned();
            } else {
                line = format!("{line} {word}");
            }
        }
        lines.push(line);
    }
    lines
}

/// A comment of whole lines, each of which starts with `mark`.
pub fn comment(mark: &str, text: &str, width: usize) -> String {
    let lines = wrap(&text.replace('\r', " "), width, |_| true);
    lines
        .iter()
        .map(|line| format!("{mark} {line}").trim_end().to_owned() + "\n")
        .collect()
}
