//! Translates Rust's regular expressions into those of sed, Guile and Python, or refuses.

use crate::diagnostic::Diagnose;
use anyhow::{Result, bail, ensure};
use regex_automata::{
    Anchored, MatchKind,
    hybrid::dfa::DFA,
    nfa::thompson::{self, WhichCaptures},
    util::start,
};
use regex_syntax::hir::{Class, ClassUnicode, ClassUnicodeRange, Hir, HirKind, Look};
use std::collections::{BTreeMap, HashSet};

/// More characters than this beyond ASCII are not spelt out in a POSIX class.
const LONGEST_CLASS: usize = 64;
const MOST_STATES: usize = 10_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Dialect {
    /// GNU `sed -E`, whose lines keep a carriage return.
    Sed,
    /// `substitute*`, whose lines keep their whole end.
    Guile,
    /// `re`, applied to a line without its end.
    Python,
    /// POSIX, applied to a file's name.
    Path,
}

pub struct Translation {
    pub pattern: String,
    /// Each group's number in the translation. Numbers shift, since every POSIX group captures.
    pub groups: BTreeMap<u32, u32>,
    /// The group that took the line's end for a `$`. The replacement must put it back.
    pub line_end: Option<u32>,
    count: u32,
    dialect: Dialect,
}

pub fn escape(text: &str, dialect: Dialect) -> String {
    let escaped = |c: char| match c {
        _ if r"\.^$*+?()[{|".contains(c) => format!("\\{c}"),
        _ => character(c, dialect),
    };
    text.chars().map(escaped).collect()
}

fn character(c: char, dialect: Dialect) -> String {
    match (c, dialect) {
        ('\n' | '\r' | '\t', Dialect::Sed | Dialect::Python) => c.escape_default().to_string(),
        _ => c.into(),
    }
}

fn parse(pattern: &str) -> Result<Hir> {
    Ok(regex_syntax::ParserBuilder::new()
        .utf8(false)
        .build()
        .parse(pattern)?)
}

/// A regex for the paths that a glob matches, as `find .` prints them.
pub fn glob(pattern: &str) -> Result<String> {
    let hir = parse(crate::recipe::glob(pattern)?.glob().regex())?;
    let pattern = Translation::of(&hir, Dialect::Path)?.pattern;
    Ok(format!(r"^\./{}", pattern.trim_start_matches('^')))
}

pub fn translate(pattern: &str, dialect: Dialect, uses_groups: bool) -> Result<Translation> {
    let hir = parse(pattern)?;
    let properties = hir.properties();
    ensure!(
        properties.minimum_len() != Some(0) || properties.look_set_prefix().contains_anchor(),
        diagnostic!("it can match empty text, and tools differ in where")
            .hint("start it with ^, or use + in place of *")
    );
    if dialect != Dialect::Python {
        ensure!(
            takes_longest(&hir)? && (!uses_groups || choices_take_longest(&hir)?),
            diagnostic!("POSIX takes the longest match, where this takes the first")
                .hint("put the longer alternative first")
        );
    }
    // Guile starts each search afresh after a match, and so sees a word start there.
    ensure!(
        dialect != Dialect::Guile
            || !properties.look_set_prefix_any().contains_word()
            || properties.look_set_suffix().contains_word(),
        diagnostic!("Guile would see a word's edge after every match").hint("end it with \\b too")
    );
    Translation::of(&hir, dialect)
}

/// Whether the match that Rust prefers is the longest, for every text. It walks the automata of
/// both rules in step, looking for a text that only one accepts.
fn takes_longest(hir: &Hir) -> Result<bool> {
    let config = thompson::Config::new()
        .utf8(false)
        .which_captures(WhichCaptures::None);
    let nfa = thompson::Compiler::new()
        .configure(config)
        .build_from_hir(hir)?;
    let automaton = |kind| {
        let config = DFA::config().match_kind(kind).unicode_word_boundary(true);
        // Clearing the cache would rename the states that are kept here.
        let config = config
            .cache_capacity(1 << 28)
            .minimum_cache_clear_count(Some(0));
        DFA::builder()
            .configure(config)
            .build_from_nfa(nfa.clone())
            .map_err(anyhow::Error::from)
    };
    let first = automaton(MatchKind::LeftmostFirst)?;
    let longest = automaton(MatchKind::All)?;
    let mut first_cache = first.create_cache();
    let mut longest_cache = longest.create_cache();
    let start = start::Config::new().anchored(Anchored::Yes);
    let start = (
        first.start_state(&mut first_cache, &start)?,
        longest.start_state(&mut longest_cache, &start)?,
    );
    let mut seen = HashSet::from([start]);
    let mut pending = vec![start];
    while let Some((a, b)) = pending.pop() {
        ensure!(
            seen.len() < MOST_STATES,
            diagnostic!("it is too large to compare with POSIX's rules").hint("use a patch")
        );
        if first.next_eoi_state(&mut first_cache, a)?.is_match()
            != longest.next_eoi_state(&mut longest_cache, b)?.is_match()
        {
            return Ok(false);
        }
        for byte in first
            .byte_classes()
            .representatives(..)
            .filter_map(|unit| unit.as_u8())
        {
            let next = (
                first.next_state(&mut first_cache, a, byte)?,
                longest.next_state(&mut longest_cache, b, byte)?,
            );
            let is_over = next.1.is_dead() || next.0.is_quit() || next.1.is_quit();
            if !is_over && seen.insert(next) {
                pending.push(next);
            }
        }
    }
    Ok(true)
}

/// Applies `takes_longest` to each choice inside the regex, since those decide what groups capture.
fn choices_take_longest(hir: &Hir) -> Result<bool> {
    let mut holds = !matches!(hir.kind(), HirKind::Alternation(_)) || takes_longest(hir)?;
    for inner in hir.kind().subs() {
        holds &= choices_take_longest(inner)?;
    }
    Ok(holds)
}

impl Translation {
    fn of(hir: &Hir, dialect: Dialect) -> Result<Self> {
        let groups = BTreeMap::new();
        let mut new = Self {
            pattern: String::new(),
            groups,
            line_end: None,
            count: 0,
            dialect,
        };
        new.write(hir, true)?;
        Ok(new)
    }

    /// `is_last` says that nothing follows or encloses this part.
    fn write(&mut self, hir: &Hir, is_last: bool) -> Result<()> {
        match hir.kind() {
            HirKind::Empty => {}
            HirKind::Literal(bytes) => {
                let text = str::from_utf8(&bytes.0)
                    .ok()
                    .or_diagnose(|| diagnostic!("it is not UTF-8").hint("use a patch"))?;
                ensure!(
                    self.dialect == Dialect::Path || !text.contains(['\n', '\r', '\0']),
                    diagnostic!("it names a line's end or a NUL")
                        .hint("use `find`, which may span lines")
                );
                self.pattern += &escape(text, self.dialect);
            }
            HirKind::Class(class) => self.pattern += &self.class(class)?,
            HirKind::Look(look) => self.look(*look, is_last)?,
            HirKind::Repetition(repeat) => {
                let is_atom = match repeat.sub.kind() {
                    HirKind::Literal(bytes) => bytes.0.len() == 1,
                    kind => matches!(kind, HirKind::Class(_) | HirKind::Capture(_)),
                };
                if is_atom {
                    self.write(&repeat.sub, false)?
                } else {
                    self.group(&repeat.sub, None)?
                }
                self.pattern += &match (repeat.min, repeat.max) {
                    (0, None) => "*".into(),
                    (1, None) => "+".into(),
                    (0, Some(1)) => "?".into(),
                    (min, None) => format!("{{{min},}}"),
                    (min, Some(max)) if min == max => format!("{{{min}}}"),
                    (min, Some(max)) => format!("{{{min},{max}}}"),
                };
                if !repeat.greedy {
                    ensure!(
                        self.dialect == Dialect::Python,
                        diagnostic!("POSIX has no lazy repetition")
                            .hint("use a class that excludes what follows, as in [^)]*")
                    );
                    self.pattern.push('?');
                }
            }
            HirKind::Capture(capture) => self.group(&capture.sub, Some(capture.index))?,
            HirKind::Concat(parts) => {
                for (at, part) in parts.iter().enumerate() {
                    match part.kind() {
                        HirKind::Alternation(_) => self.group(part, None)?,
                        _ => self.write(part, is_last && at + 1 == parts.len())?,
                    }
                }
            }
            HirKind::Alternation(choices) => {
                for (at, choice) in choices.iter().enumerate() {
                    if at > 0 {
                        self.pattern.push('|');
                    }
                    self.write(choice, false)?;
                }
            }
        }
        Ok(())
    }

    fn group(&mut self, inner: &Hir, index: Option<u32>) -> Result<()> {
        if index.is_none() && self.dialect == Dialect::Python {
            self.pattern += "(?:";
        } else {
            self.count += 1;
            if let Some(index) = index {
                self.groups.insert(index, self.count);
            }
            self.pattern.push('(');
        }
        self.write(inner, false)?;
        self.pattern.push(')');
        Ok(())
    }

    fn look(&mut self, look: Look, is_last: bool) -> Result<()> {
        let is_python = self.dialect == Dialect::Python;
        self.pattern += match look {
            Look::Start | Look::StartLF | Look::StartCRLF => "^",
            Look::End | Look::EndLF | Look::EndCRLF => match self.dialect {
                Dialect::Python | Dialect::Path => "$",
                Dialect::Sed | Dialect::Guile => {
                    ensure!(
                        is_last,
                        diagnostic!("its $ is not the last thing in it")
                            .hint("write one substitution for each case")
                    );
                    self.count += 1;
                    self.line_end = Some(self.count);
                    if self.dialect == Dialect::Sed {
                        r"(\r?)$"
                    } else {
                        "(\r?\n?)$"
                    }
                }
            },
            Look::WordUnicode => r"\b",
            Look::WordUnicodeNegate => r"\B",
            Look::WordStartUnicode => {
                if is_python {
                    r"\b(?=\w)"
                } else {
                    r"\<"
                }
            }
            Look::WordEndUnicode => {
                if is_python {
                    r"\b(?<=\w)"
                } else {
                    r"\>"
                }
            }
            _ => bail!(diagnostic!("other tools lack its kind of word boundary").hint("use \\b")),
        };
        Ok(())
    }

    fn class(&self, class: &Class) -> Result<String> {
        let mut set = match class {
            Class::Unicode(set) => set.clone(),
            // Globs are matched by the byte, and take every byte beyond ASCII or none.
            Class::Bytes(set) => ClassUnicode::new(set.iter().map(|range| {
                let end = if range.end().is_ascii() {
                    range.end().into()
                } else {
                    char::MAX
                };
                ClassUnicodeRange::new(range.start().into(), end)
            })),
        };
        ensure!(
            self.dialect == Dialect::Path || !matches!(class, Class::Bytes(set) if !set.is_ascii()),
            diagnostic!("it matches bytes, not characters").hint("remove (?-u)")
        );
        // rocbuild matches a line without its end. Some tools keep the end, so no class may match it.
        let (hidden, absent) = match self.dialect {
            Dialect::Sed => ("\r", "\n"),
            Dialect::Guile => ("\r\n", ""),
            Dialect::Python | Dialect::Path => ("", "\n"),
        };
        set.difference(&characters(hidden));
        let is_negated = set
            .ranges()
            .last()
            .is_some_and(|range| range.end() == char::MAX);
        if is_negated {
            set.negate();
        }
        set.difference(&characters(absent));
        let members = self.members(set)?;
        Ok(match (is_negated, members.as_str()) {
            (true, "") => ".".into(),
            (true, _) => format!("[^{members}]"),
            (false, "") => bail!(
                diagnostic!("one of its classes matches nothing in a line")
                    .hint("use `find`, which may span lines")
            ),
            (false, "^") => r"\^".into(),
            (false, "^-") => "[-^]".into(),
            (false, _) => format!("[{members}]"),
        })
    }

    /// What stands between the brackets.
    fn members(&self, mut set: ClassUnicode) -> Result<String> {
        let mut named = String::new();
        for (perl, posix) in [
            (r"\w", "[:alnum:]_"),
            (r"\d", "[:digit:]"),
            (r"[\s--[\r\n]]", "[:blank:]\x0b\x0c"),
        ] {
            let HirKind::Class(Class::Unicode(known)) = parse(perl)?.into_kind() else {
                continue;
            };
            let mut missing = known.clone();
            missing.difference(&set);
            if missing.ranges().is_empty() {
                set.difference(&known);
                named += match self.dialect {
                    Dialect::Python if perl.len() == 2 => perl,
                    Dialect::Python => r"\s",
                    Dialect::Sed => &posix[..posix.find('\x0b').unwrap_or(posix.len())],
                    _ => posix,
                };
                if self.dialect == Dialect::Sed && posix.contains('\x0b') {
                    named += r"\v\f";
                }
            }
        }
        let all = || set.iter().flat_map(|range| range.start()..=range.end());
        ensure!(
            all().filter(|c| !c.is_ascii()).nth(LONGEST_CLASS).is_none()
                && !all().any(|c| c == '\0'),
            diagnostic!("one of its classes has no name in other tools")
                .hint("list the characters, or use \\w, \\d or \\s")
        );
        let has = |c| all().any(|member| member == c);
        let mut text = String::new();
        // Ranges of anything but letters and digits depend on the locale.
        let mut rest: Vec<char> = all().filter(|c| !"]^-[".contains(*c)).collect();
        while let Some(&first) = rest.first() {
            let follows = |(at, c): (usize, &char)| {
                c.is_ascii_alphanumeric() && *c as usize == first as usize + at
            };
            let run = rest
                .iter()
                .enumerate()
                .take_while(|entry| follows(*entry))
                .count();
            text += &match (run, first) {
                (3.., _) => format!("{first}-{}", rest[run - 1]),
                (_, '\\') => r"\\".into(),
                _ => character(first, self.dialect),
            };
            rest.drain(..if run >= 3 { run } else { 1 });
        }
        let special = |c: char| match (has(c), self.dialect) {
            (false, _) => String::new(),
            (true, Dialect::Python) => format!("\\{c}"),
            (true, _) => c.into(),
        };
        Ok([
            special(']'),
            named,
            text,
            special('['),
            special('^'),
            special('-'),
        ]
        .concat())
    }
}

fn characters(text: &str) -> ClassUnicode {
    ClassUnicode::new(text.chars().map(|c| ClassUnicodeRange::new(c, c)))
}
