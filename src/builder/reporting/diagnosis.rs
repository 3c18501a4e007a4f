//! Explains a failed build: its phase, its first real error, its log and what to try.

use super::log::{Activity, Log, StepFailed};
use crate::{
    builder::output::check::MissingLibrary,
    diagnostic::{BuildFailure, Diagnostic, Hint, Kind, find_cause, rocbuild},
    plan::{NodeId, Plan},
};
use anyhow::Error;
use regex::{Regex, RegexSet};
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};

const EXCERPT_LINES: usize = 10;
const LONGEST_LINE: usize = 300;
const LONGEST_PIECE: u64 = 1 << 16;

/// The status that a shell gives for a command that got SIGKILL.
const KILLED: i32 = 128 + 9;

/// How compilers, CMake, Make, Meson, Python and the shell start an error.
const ERROR_LINE: &str = "(^|[: ])(fatal error|[Ee]rror|ERROR):|^CMake Error|^Traceback|[*]{3} \
    |undefined reference|cannot find -l|: (command )?not found$|Killed";

/// CMake quotes a failed test compile at length, with the compiler's own words near the end.
const COMPILER_ERROR_LINE: &str = r"(^|[: ])(fatal )?error: ";

/// A configure script's probes and the source lines that a compiler quotes. They often look like
/// errors, and seldom are why a build failed.
const NOISE_LINE: &str = r"^-- |^checking |^ +[0-9]* \| ";

/// Why a build failed. If its output suggests several, the first here counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    DiskFull,
    OutOfMemory,
    NoNetwork,
    NoCxxLibrary,
    ReadOnlyPath,
    MissingProgram,
}

impl Cause {
    const ALL: [Self; 6] = [
        Self::DiskFull,
        Self::OutOfMemory,
        Self::NoNetwork,
        Self::NoCxxLibrary,
        Self::ReadOnlyPath,
        Self::MissingProgram,
    ];

    fn pattern(self) -> &'static str {
        match self {
            Self::DiskFull => "No space left on device|Disk quota exceeded",
            Self::OutOfMemory => {
                "\\bKilled\\b|\\[code=137\\]|Error 137$|[Oo]ut of memory( allocating|$)\
                 |Cannot allocate memory|std::bad_alloc'"
            }
            Self::NoNetwork => {
                "(?i)could(n't| not) resolve|network is unreachable|failure in name resolution\
                 |name or service not known|download failed|failed to (connect|clone)\
                 |couldn't connect|connection refused|FETCHCONTENT_FULLY_DISCONNECTED is set"
            }
            Self::NoCxxLibrary => {
                "'(cmath|cstdlib|iostream)' file not found|cannot find -lstdc\\+\\+"
            }
            Self::ReadOnlyPath => "Read-only file system",
            Self::MissingProgram => ": (command )?not found$",
        }
    }

    fn remedy(self) -> Hint {
        Hint::from(match self {
            Self::DiskFull => {
                return Hint::run(
                    "the disk is full; free some space, or run {}",
                    rocbuild("gc"),
                );
            }
            Self::OutOfMemory => {
                "the build ran out of memory, or something else killed a process; \
                 run it with more memory, or with less beside it"
            }
            Self::NoNetwork => {
                "builds have no network; declare what it downloads as a source or a dependency in the recipe"
            }
            Self::NoCxxLibrary => {
                "clang chose a GCC that has no C++ library; install the libstdc++ development package of the newest GCC"
            }
            Self::ReadOnlyPath => "only $DESTDIR is for installing: write to \"$DESTDIR$PREFIX\"",
            Self::MissingProgram => {
                "a build sees only its toolchain and its dependencies; \
                 add what has that program to `[depends] build`, or for a check to `run` or `dev`"
            }
        })
    }
}

pub struct Diagnosis {
    pub error: Error,
    pub cause: Option<Cause>,
}

pub fn explain(plan: &Plan, id: NodeId, log: &mut Log, error: Error) -> Diagnosis {
    let package = plan.package(id);
    let mut diagnostic =
        diagnostic!("{package} failed in the {} phase", log.current_phase).kind(Kind::BuildFailed);
    diagnostic.failures.push(BuildFailure {
        package: package.name.clone(),
        version: package.version.to_string(),
        phase: Some(log.current_phase.to_string()),
        log: Some(log.path.display().to_string()),
    });
    let cause = match find_cause::<StepFailed>(&error) {
        Some(failed) => {
            diagnostic.hints = Diagnostic::of(&error).hints;
            describe_step(&mut diagnostic, plan, id, log, failed)
        }
        None => describe_error(&mut diagnostic, log, &error),
    };
    let diagnostic = diagnostic.detail(format_args!("log: {}", log.path.display()));
    Diagnosis {
        error: diagnostic.into(),
        cause,
    }
}

fn describe_step(
    diagnostic: &mut Diagnostic,
    plan: &Plan,
    id: NodeId,
    log: &Log,
    failed: &StepFailed,
) -> Option<Cause> {
    let Findings { excerpt, cause, .. } = read_log(log, failed).unwrap_or_default();
    // Before 3.30, CMake goes on without what FetchContent could not download.
    let lacks_content = excerpt
        .iter()
        .any(|line| line.contains("/_deps/") && line.contains("-src"));
    let cause = cause.or(lacks_content.then_some(Cause::NoNetwork));
    diagnostic.message += &format!(" ({})", failed.status);
    for line in excerpt {
        diagnostic.message += &format!("\n| {line}");
    }
    if let Some(cause) = cause {
        diagnostic.hints.push(cause.remedy());
    }
    let package = plan.package(id);
    let print = rocbuild("log").argument(&package.name);
    diagnostic
        .hints
        .push(Hint::run("{} prints the whole log", print));
    // `shell` enters neither a checkout's build nor one that waits to be resumed.
    if log.activity != Activity::Developing && cause != Some(Cause::OutOfMemory) {
        let enter = rocbuild("shell")
            .argument(package.spec())
            .choices_about(plan.names_needed_by(id));
        diagnostic
            .hints
            .push(Hint::run("{} enters the build", enter));
    }
    cause
}

/// For a failure in rocbuild's own part of the build, such as unpacking or a check of the files.
fn describe_error(diagnostic: &mut Diagnostic, log: &mut Log, error: &Error) -> Option<Cause> {
    let mut inner = Diagnostic::of(error);
    if let Some(missing) = find_cause::<MissingLibrary>(error) {
        log.trace.missing_library = Some(missing.soname.clone());
        inner = inner.hint(
            "add the package that has it to `[depends] run`, or name it in `[check] host_libraries`",
        );
    }
    // The error is reported in any case; the log only gets a copy.
    let _ = log.write(&inner.to_text());
    diagnostic.message += &format!("\ncause: {}", inner.message);
    diagnostic.hints.extend(inner.hints);
    if inner.kind == Kind::Fetch {
        diagnostic.kind = Kind::Fetch;
    }
    let disk_full = Regex::new(Cause::DiskFull.pattern()).expect("valid");
    if !disk_full.is_match(&inner.message) {
        return None;
    }
    diagnostic.hints.push(Cause::DiskFull.remedy());
    Some(Cause::DiskFull)
}

#[derive(Default)]
struct Findings {
    /// The lines from the first error on, or else the last ones.
    excerpt: Vec<String>,
    cause: Option<Cause>,
    has_compiler_error: bool,
}

fn read_log(log: &Log, failed: &StepFailed) -> io::Result<Findings> {
    let mut file = std::fs::File::open(&log.path)?;
    file.seek(SeekFrom::Start(failed.offset))?;
    let was_killed = failed.status.code().is_none_or(|code| code == KILLED);
    let mut findings = study(BufReader::new(file), was_killed)?;
    // The process that was killed may have been another package's.
    if failed.saw_memory_kill && !findings.has_compiler_error {
        findings.cause = findings.cause.into_iter().chain([Cause::OutOfMemory]).min();
    }
    Ok(findings)
}

fn study(mut output: impl BufRead, was_killed: bool) -> io::Result<Findings> {
    let error_line = Regex::new(ERROR_LINE).expect("valid");
    let noise_line = Regex::new(NOISE_LINE).expect("valid");
    let patterns = RegexSet::new(Cause::ALL.map(Cause::pattern)).expect("valid");
    let mut excerpt = Vec::new();
    let compiler_error_line = Regex::new(COMPILER_ERROR_LINE).expect("valid");
    let mut found_error = false;
    let mut found_compiler_error = false;
    let mut cause = was_killed.then_some(Cause::OutOfMemory);
    let mut bytes = Vec::new();
    // A progress meter may write one line without end, so a long one is read in pieces.
    while output
        .by_ref()
        .take(LONGEST_PIECE)
        .read_until(b'\n', &mut bytes)?
        > 0
    {
        let line = String::from_utf8_lossy(&bytes).trim_end().to_owned();
        bytes.clear();
        if !noise_line.is_match(&line) {
            let matches = patterns.matches(&line).into_iter();
            cause = matches.map(|index| Cause::ALL[index]).chain(cause).min();
            if !found_error && error_line.is_match(&line) {
                found_error = true;
                excerpt.clear();
            }
            if !found_compiler_error && compiler_error_line.is_match(&line) {
                found_compiler_error = true;
                if excerpt.len() == EXCERPT_LINES {
                    excerpt.truncate(EXCERPT_LINES / 2);
                    excerpt.push("…".into());
                }
            }
        }
        if !found_error && excerpt.len() == EXCERPT_LINES {
            excerpt.remove(0);
        }
        if excerpt.len() < EXCERPT_LINES && !line.is_empty() {
            excerpt.push(line.chars().take(LONGEST_LINE).collect());
        }
    }
    Ok(Findings {
        excerpt,
        cause,
        has_compiler_error: found_compiler_error,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compilers_error_shows_after_a_long_one_of_cmake() {
        let filler = "    Run Build Command(s)\n".repeat(20);
        let log =
            format!("CMake Error at x:1\n{filler}    clang++: error: no device library\nend\n");
        let excerpt = study(log.as_bytes(), false).unwrap().excerpt;
        assert_eq!(excerpt[0], "CMake Error at x:1");
        assert_eq!(
            excerpt[5..],
            ["…", "    clang++: error: no device library", "end"]
        );
    }

    #[test]
    fn the_most_telling_cause_wins() {
        let cause = |text: &str, was_killed| study(text.as_bytes(), was_killed).unwrap().cause;
        assert_eq!(cause("-- Download failed", false), None);
        assert_eq!(cause("", true), Some(Cause::OutOfMemory));
        assert_eq!(
            cause("sh: x: not found\nKilled", false),
            Some(Cause::OutOfMemory)
        );
        assert_eq!(
            cause("No space left on device", true),
            Some(Cause::DiskFull)
        );
    }
}
