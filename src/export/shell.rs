//! Shell words and commands, for a file whose own tool expands `%` before the shell sees them.

use super::text::{Piece, Text};

#[derive(Clone, Copy)]
pub enum Shell {
    Plain,
    Rpm,
    EasyBuild,
}

impl Shell {
    /// One shell word, with no more quoting than it needs.
    pub fn word(self, text: &Text) -> String {
        let is_plain = |c: char| c.is_ascii_alphanumeric() || "-_.,:/=+@".contains(c);
        let is_inert = |c: char| !"$`\"\\!%\n".contains(c);
        let all = |test: &dyn Fn(char) -> bool| text.literals().all(|s| s.chars().all(test));
        let has_list = text
            .pieces()
            .iter()
            .any(|piece| matches!(piece, Piece::List(_)));
        let has_code = text.literals().count() < text.pieces().len();
        if text.pieces().is_empty() {
            return "''".into();
        }
        if all(&is_plain) && !has_list {
            return text.joined(str::to_owned);
        }
        if has_code && all(&is_inert) {
            return format!("\"{}\"", text.joined(str::to_owned));
        }
        let quoted = |piece: &Piece| match piece {
            Piece::Literal(literal) => {
                format!("'{}'", self.protect(&literal.replace('\'', r"'\''")))
            }
            Piece::Path(code) | Piece::List(code) => format!("\"{code}\""),
        };
        text.pieces().iter().map(quoted).collect()
    }

    /// Stops the tool from expanding text in single quotes. The shell drops an empty `''`, so one
    /// can break up a sequence that the tool would recognise.
    fn protect(self, text: &str) -> String {
        match self {
            Self::Plain => text.to_owned(),
            Self::Rpm => text
                .replace('%', "%%")
                .replace("\n%", "\n''%")
                .replace("\\%", "\\''%"),
            Self::EasyBuild => text.replace("%(", "%''("),
        }
    }

    pub fn literal(self, text: &str) -> String {
        self.word(&Text::literal(text))
    }

    /// A path that no program takes for an option.
    pub fn operand(self, path: &str) -> String {
        if path.starts_with('-') {
            self.literal(&format!("./{path}"))
        } else {
            self.literal(path)
        }
    }

    /// Runs a script in a shell of its own, as rocbuild does. The pinned toolchain's `sh` is bash.
    pub fn script(self, script: &Text) -> String {
        format!("bash -ec {}", self.word(script))
    }

    pub fn export(self, name: &str, value: &Text, is_path: bool) -> String {
        let rest = if is_path {
            format!("\"${{{name}:+:${name}}}\"")
        } else {
            String::new()
        };
        format!("export {name}={}{rest}", self.word(value))
    }
}

/// Scripts may count on these, and not every tool sets them.
pub const DEFAULT_COMPILERS: &str = r#"export CC="${CC:-cc}" CXX="${CXX:-c++}""#;
