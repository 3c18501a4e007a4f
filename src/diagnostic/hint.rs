//! What to try after an error or a warning.

use crate::text;
use serde::{Serialize, Serializer};
use std::fmt;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Hint {
    Text(String),
    /// A sentence around a rocbuild command. Before it is shown, the command line adds those of this
    /// run's arguments that the command needs, so that it works as printed.
    Run {
        before: String,
        command: Suggested,
        after: String,
    },
}

impl Hint {
    /// The command goes where `sentence` has `{}`.
    pub fn run(sentence: &str, command: Suggested) -> Self {
        let (before, after) = sentence.split_once("{}").unwrap_or((sentence, ""));
        Self::Run {
            before: before.into(),
            command,
            after: after.into(),
        }
    }
}

impl<S: Into<String>> From<S> for Hint {
    fn from(text: S) -> Self {
        Self::Text(text.into())
    }
}

impl fmt::Display for Hint {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Text(text) => f.write_str(text),
            Self::Run {
                before,
                command,
                after,
            } => write!(f, "{before}`{command}`{after}"),
        }
    }
}

impl Serialize for Hint {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

/// A rocbuild command.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Suggested {
    /// Such as `install` or `cache push`.
    pub verb: &'static str,
    pub arguments: Vec<String>,
    /// Each flag's long name, and its value if it takes one.
    pub flags: Vec<(String, Option<String>)>,
    /// Whether the packages that this run names, if any, take the place of `arguments`.
    pub repeats_packages: bool,
    /// If present, only the options and overrides of these packages are repeated.
    pub choices_about: Option<Vec<String>>,
}

/// Starts a `Suggested` command.
pub fn rocbuild(verb: &'static str) -> Suggested {
    Suggested {
        verb,
        ..Suggested::default()
    }
}

impl Suggested {
    pub fn argument(mut self, word: impl ToString) -> Self {
        self.arguments.push(word.to_string());
        self
    }

    pub fn switch(mut self, name: &str) -> Self {
        self.flags.push((name.into(), None));
        self
    }

    pub fn flag(mut self, name: &str, value: impl ToString) -> Self {
        self.flags.push((name.into(), Some(value.to_string())));
        self
    }

    pub fn same_packages(mut self) -> Self {
        self.repeats_packages = true;
        self
    }

    /// For a command whose plan has only these packages.
    pub fn choices_about(mut self, packages: Vec<String>) -> Self {
        self.choices_about = Some(packages);
        self
    }

    /// For a command that explains an option or an override that was refused.
    pub fn without_choices(self) -> Self {
        self.choices_about(Vec::new())
    }
}

impl fmt::Display for Suggested {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "rocbuild {}", self.verb)?;
        for word in &self.arguments {
            write!(f, " {}", quoted(word))?;
        }
        for (name, value) in &self.flags {
            write!(f, " --{name}")?;
            if let Some(value) = value {
                write!(f, " {}", quoted(value))?;
            }
        }
        Ok(())
    }
}

/// A shell gives none of these marks a meaning inside a word, though `shell_word` would quote some.
fn quoted(word: &str) -> String {
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,/:=@+".contains(c);
    match !word.is_empty() && word.chars().all(is_plain) {
        true => word.to_owned(),
        false => text::shell_word(word.as_ref()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_commands_words_stay_words() {
        let command = rocbuild("gc")
            .flag("forget", "my {} `dir`")
            .switch("dry-run");
        assert_eq!(
            Hint::run("try {} first", command).to_string(),
            "try `rocbuild gc --forget 'my {} `dir`' --dry-run` first"
        );
    }
}
