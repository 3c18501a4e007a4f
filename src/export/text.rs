//! Text in which a recipe's words stay apart from the target language's own expressions.

#[derive(Clone, PartialEq)]
pub enum Piece {
    /// To be quoted.
    Literal(String),
    /// An expression that gives a path.
    Path(String),
    /// An expression that gives a list, whose separator a shell would act on.
    List(String),
}

#[derive(Clone, Default, PartialEq)]
pub struct Text(Vec<Piece>);

impl Text {
    pub fn literal(text: impl AsRef<str>) -> Self {
        Self::default().and(text)
    }

    pub fn path(code: impl Into<String>) -> Self {
        Self(vec![Piece::Path(code.into())])
    }

    pub fn list(code: impl Into<String>) -> Self {
        Self(vec![Piece::List(code.into())])
    }

    /// This text, with the expression `code` wherever it holds the whole of `version`.
    pub fn versioned(self, version: &str, code: &str) -> Self {
        let each = self.0.into_iter().map(|piece| match piece {
            Piece::Literal(text) => Self::with_version(&text, version, code),
            code => code.into(),
        });
        each.fold(Self::default(), Self::then)
    }

    fn with_version(text: &str, version: &str, code: &str) -> Self {
        let continues = |mut next: std::str::Chars| match next.next() {
            Some('.') => next.next().is_some_and(|c| c.is_ascii_digit()),
            other => other.is_some_and(|c| c.is_ascii_alphanumeric()),
        };
        let mut result = Self::default();
        let mut done = 0;
        for (at, _) in text.match_indices(version) {
            let end = at + version.len();
            let is_start = at == 0 || text[..at].ends_with(['-', '_', '/', 'v']);
            // A version of one number would be found in too many places.
            if version.contains('.') && is_start && !continues(text[end..].chars()) {
                result = result.and(&text[done..at]).then(Self::path(code));
                done = end;
            }
        }
        result.and(&text[done..])
    }

    /// This text, followed by literal text.
    pub fn and(mut self, text: impl AsRef<str>) -> Self {
        match (self.0.last_mut(), text.as_ref()) {
            (_, "") => {}
            (Some(Piece::Literal(last)), text) => last.push_str(text),
            (_, text) => self.0.push(Piece::Literal(text.into())),
        }
        self
    }

    /// This text, followed by other text.
    pub fn then(mut self, other: Self) -> Self {
        for piece in other.0 {
            match piece {
                Piece::Literal(literal) => self = self.and(literal),
                code => self.0.push(code),
            }
        }
        self
    }

    /// This path's subfolder, if one is given.
    pub fn under(self, folder: Option<&str>) -> Self {
        match folder {
            Some(folder) => self.and("/").and(folder),
            None => self,
        }
    }

    pub fn pieces(&self) -> &[Piece] {
        &self.0
    }

    pub fn literals(&self) -> impl Iterator<Item = &str> {
        self.0.iter().filter_map(|piece| match piece {
            Piece::Literal(text) => Some(text.as_str()),
            _ => None,
        })
    }

    pub fn map_literals(&self, change: impl Fn(&str) -> String) -> Self {
        let changed = |piece: &Piece| match piece {
            Piece::Literal(text) => Piece::Literal(change(text)),
            code => code.clone(),
        };
        Self(self.0.iter().map(changed).collect())
    }

    /// The pieces one after another, for a language that expands expressions within text.
    pub fn joined(&self, escape: impl Fn(&str) -> String) -> String {
        let text = |piece: &Piece| match piece {
            Piece::Literal(text) => escape(text),
            Piece::Path(code) | Piece::List(code) => code.clone(),
        };
        self.0.iter().map(text).collect()
    }
}

impl From<Piece> for Text {
    fn from(piece: Piece) -> Self {
        Self(vec![piece])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_whole_version_is_replaced() {
        let text = Text::literal("/1.2/a-1.2.3/b-11.2/v1.2.tar").versioned("1.2", "V");
        assert_eq!(text.joined(str::to_owned), "/V/a-1.2.3/b-11.2/vV.tar");
    }
}
