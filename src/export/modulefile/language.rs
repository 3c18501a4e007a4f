//! The two languages of modulefiles.

#[derive(Clone, Copy)]
pub enum Language {
    /// For Lmod
    Lua,
    /// For Environment Modules
    Tcl,
}

impl Language {
    pub fn extension(self) -> &'static str {
        match self {
            Self::Lua => ".lua",
            Self::Tcl => "",
        }
    }

    /// Text for between double quotes.
    pub fn escape(self, text: &str) -> String {
        let escaped = |c: char| match (c, self) {
            ('"' | '\\', _) | ('$' | '[' | ']' | '{' | '}', Self::Tcl) => format!("\\{c}"),
            ('\n' | '\r', _) => c.escape_default().to_string(),
            _ => c.into(),
        };
        text.chars().map(escaped).collect()
    }

    pub(super) fn quote(self, text: &str) -> String {
        format!("\"{}\"", self.escape(text))
    }

    /// A line that sets a variable to the expression `value`, or puts that in front of it.
    pub fn set(self, name: &str, value: &str, is_path: bool) -> String {
        match (self, is_path) {
            (Self::Lua, false) => format!("setenv(\"{name}\", {value})\n"),
            (Self::Lua, true) => format!("prepend_path(\"{name}\", {value})\n"),
            (Self::Tcl, false) => format!("setenv {name} {value}\n"),
            (Self::Tcl, true) => format!("prepend-path {name} {value}\n"),
        }
    }
}
