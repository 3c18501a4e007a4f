//! Logins from `.netrc`, the file that curl, git and pip read.

use crate::{diagnostic::Kind, host::Machine};
use anyhow::{Result, bail};
use std::{
    io::{ErrorKind, Read},
    iter::Peekable,
    path::{Path, PathBuf},
    str::Chars,
};

const MAX_MEBIBYTES: u64 = 1;

#[derive(Default)]
pub struct Login {
    /// Absent for the entry `default`.
    host: Option<String>,
    pub user: String,
    pub password: Option<String>,
}

pub fn path(machine: &Machine) -> Option<PathBuf> {
    let at_home = || Some(Path::new(machine.variable("HOME")?).join(".netrc"));
    machine
        .variable("NETRC")
        .map(PathBuf::from)
        .or_else(at_home)
}

/// The file's first login for `host`. The entry `default` is never used, since any recipe could
/// then have that password sent to a server of its own.
pub fn find(path: &Path, host: &str) -> Result<Option<Login>> {
    let file = match fs_err::File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        file => file?,
    };
    let mut bytes = Vec::new();
    let most = MAX_MEBIBYTES << 20;
    file.take(most + 1).read_to_end(&mut bytes)?;
    let logins = match bytes.len() as u64 > most {
        true => Err(format!(
            "it is larger than the limit of {MAX_MEBIBYTES} MiB"
        )),
        false => parse(&String::from_utf8_lossy(&bytes)),
    };
    let logins = match logins {
        Ok(logins) => logins,
        Err(fault) => bail!(
            diagnostic!("cannot read {}: {fault}", path.display())
                .hint("an entry is `machine HOST login USER password WORD`; put a word with spaces in double quotes")
                .kind(Kind::InvalidFile)
        ),
    };
    let is_for_host = |login: &Login| {
        login
            .host
            .as_ref()
            .is_some_and(|it| it.eq_ignore_ascii_case(host))
    };
    Ok(logins.into_iter().find(is_for_host))
}

/// An error names a line and never quotes it, since any word may be part of a password.
fn parse(text: &str) -> Result<Vec<Login>, String> {
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    let mut words = Words {
        rest: text.trim_start_matches('\u{feff}').chars().peekable(),
        line: 1,
    };
    let mut logins: Vec<Login> = Vec::new();
    while let Some(key) = words.next() {
        let line = words.line;
        if key.starts_with('#') {
            words.rest_of_line();
            continue;
        }
        let mut value = || words.next().ok_or(format!("line {line} lacks a value"));
        match (key.to_lowercase().as_str(), logins.last_mut()) {
            ("machine", _) => logins.push(Login {
                host: Some(value()?),
                ..Login::default()
            }),
            ("default", _) => logins.push(Login::default()),
            ("login" | "user", Some(login)) => login.user = value()?,
            ("password", Some(login)) => login.password = Some(value()?),
            // These serve only FTP and mail clients.
            ("account" | "port" | "protocol", Some(_)) => drop(value()?),
            ("macdef", _) => while !words.rest_of_line().trim().is_empty() {},
            _ => return Err(format!("line {line} has a word that is out of place")),
        }
    }
    Ok(logins)
}

struct Words<'a> {
    rest: Peekable<Chars<'a>>,
    line: usize,
}

impl Words<'_> {
    fn next(&mut self) -> Option<String> {
        while let Some(space) = self.rest.next_if(char::is_ascii_whitespace) {
            self.line += usize::from(space == '\n');
        }
        self.rest.peek()?;
        let is_quoted = self.rest.next_if_eq(&'"').is_some();
        let mut word = String::new();
        while let Some(letter) = self
            .rest
            .next_if(|it| is_quoted || !it.is_ascii_whitespace())
        {
            match letter {
                '"' if is_quoted => break,
                '\\' if is_quoted => word.extend(self.rest.next()),
                _ => word.push(letter),
            }
        }
        Some(word)
    }

    fn rest_of_line(&mut self) -> String {
        self.line += 1;
        self.rest.by_ref().take_while(|it| *it != '\n').collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn entries_are_read_in_any_layout_and_default_is_not_used() {
        let text = "\u{feff}# Bob's\r\nmachine A.test\r\n\tlogin bob  password #1\\ # old\r\n\
            macdef init\r\nmachine b.test\r\n\r\n\
            machine b.test login \"a b\" account x password \"say \\\"hi\\\"\"\n\
            machine a.test login second\ndefault login any password any";
        let file = tempfile::NamedTempFile::new().unwrap();
        fs_err::write(&file, text).unwrap();
        let login = |host| {
            let login = find(file.path(), host).unwrap()?;
            Some(format!("{}:{}", login.user, login.password?))
        };
        assert_eq!(login("a.test").unwrap(), "bob:#1\\");
        assert_eq!(login("b.test").unwrap(), "a b:say \"hi\"");
        assert_eq!(login("c.test"), None);
    }

    #[test]
    fn a_fault_is_placed_but_not_quoted() {
        let fault = |text| parse(text).err().unwrap();
        assert_eq!(
            fault("# one\nmachine a\npassword hush hush"),
            "line 3 has a word that is out of place"
        );
        assert_eq!(fault("# one\rmachine a login"), "line 2 lacks a value");
        assert_eq!(fault("machine a login"), "line 1 lacks a value");
    }
}
