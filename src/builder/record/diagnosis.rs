//! Explains a failed build: its phase, its first real error, its log and what to try.

use crate::builder::record::log::{Activity, Log, StepFailed};
use crate::plan::Package;
use anyhow::{Error, anyhow};
use regex::Regex;
use std::io::{BufRead, BufReader, Seek, SeekFrom};

const EXCERPT_LINES: usize = 10;
const LONGEST_LINE: usize = 300;
const DISK_FULL: &str = "No space left on device|Disk quota exceeded";

/// How compilers, CMake, Make, Meson, Python and the shell start an error.
const ERROR_LINE: &str = r"(^|[: ])(fatal error|[Ee]rror|ERROR):|^CMake Error|^Traceback|\*\*\* |undefined reference|: (command )?not found$|Killed";

const OUT_OF_MEMORY: &str = "the build ran out of memory, or something else killed a process; run it with more memory, or with less beside it";

/// What a line of output may mean, most telling first.
const REMEDIES: [(&str, &str); 6] = [
    (
        DISK_FULL,
        "the disk is full; free some space, or run `rocbuild gc`",
    ),
    (
        r"\bKilled\b|\[code=137\]|Error 137$|[Oo]ut of memory( allocating|$)|Cannot allocate memory|std::bad_alloc'",
        OUT_OF_MEMORY,
    ),
    (
        "(?i)could(n't| not) resolve|network is unreachable|failure in name resolution|name or service not known|download failed|failed to (connect|clone)|couldn't connect|connection refused|FETCHCONTENT_FULLY_DISCONNECTED is set",
        "builds have no network; declare what it downloads as a source or a dependency in the recipe",
    ),
    (
        "'(cmath|cstdlib|iostream)' file not found|cannot find -lstdc\\+\\+",
        "clang chose a GCC that has no C++ library; install the libstdc++ development package of the newest GCC",
    ),
    (
        "Read-only file system",
        "only $DESTDIR is for installing: write to \"$DESTDIR$PREFIX\"",
    ),
    (
        ": (command )?not found$",
        "a build sees only its toolchain and its dependencies; add what has that program to `[depends] build`, or for a check to `run` or `dev`",
    ),
];

pub fn is_disk_full(error: &Error) -> bool {
    Regex::new(DISK_FULL)
        .expect("valid")
        .is_match(&format!("{error:#}"))
}

pub fn is_out_of_memory(log: &Log, error: &Error) -> bool {
    let failed = error.downcast_ref::<StepFailed>();
    failed.and_then(|failed| study(log, failed).ok()?.1) == Some(OUT_OF_MEMORY)
}

pub fn explain(package: &Package, log: &Log, error: Error) -> Error {
    let (name, phase) = (&package.name, log.current_phase);
    let mut message = format!("{package} failed in the {phase} phase");
    let text = match error.downcast_ref::<StepFailed>() {
        Some(failed) => {
            let (excerpt, remedy) = study(log, failed).unwrap_or_default();
            let is_out_of_memory = remedy == Some(OUT_OF_MEMORY);
            let indented: String = excerpt.iter().map(|line| format!("\n| {line}")).collect();
            let remedy = remedy
                .map(|remedy| format!("\nhint: {remedy}"))
                .unwrap_or_default();
            message += &format!(" ({}){indented}{remedy}", failed.status);
            // `shell` enters neither a checkout's build nor one that waits to be resumed.
            let shell = (log.activity != Activity::Developing && !is_out_of_memory)
                .then(|| format!(", and `rocbuild shell {name}` enters the build"));
            format!(
                "\nhint: `rocbuild log {name}` prints the whole log{}",
                shell.unwrap_or_default()
            )
        }
        None => {
            let causes: Vec<_> = error.chain().map(ToString::to_string).collect();
            // The error is shown in any case; the log is a second copy.
            let _ = log.write(&causes.join("\n"));
            let remedy = is_disk_full(&error).then(|| format!("\nhint: {}", REMEDIES[0].1));
            format!(
                "\ncause: {}{}",
                causes.join("\ncause: "),
                remedy.unwrap_or_default()
            )
        }
    };
    anyhow!("{message}{text}\nlog: {}", log.path.display())
}

/// The lines from the first error on, or else the last ones; and a remedy, if the output suggests one.
fn study(log: &Log, failed: &StepFailed) -> std::io::Result<(Vec<String>, Option<&'static str>)> {
    let mut file = std::fs::File::open(&log.path)?;
    file.seek(SeekFrom::Start(failed.offset))?;
    let is_error = Regex::new(ERROR_LINE).expect("valid");
    let remedies = regex::RegexSet::new(REMEDIES.map(|(pattern, _)| pattern)).expect("valid");
    let is_aside = Regex::new(r"^-- |^checking |^ +[0-9]* \| ").expect("valid");
    let (mut excerpt, mut found) = (Vec::new(), false);
    let was_killed = failed.status.code().is_none_or(|code| code == 128 + 9);
    let mut best = (was_killed || failed.saw_memory_kill).then_some(1);
    for line in BufReader::new(file).split(b'\n') {
        let line = String::from_utf8_lossy(&line?).trim_end().to_owned();
        // What a configure script probed for, or a compiler quotes, is seldom why it failed.
        if !is_aside.is_match(&line) {
            best = best.into_iter().chain(remedies.matches(&line)).min();
            if !found && is_error.is_match(&line) {
                found = true;
                excerpt.clear();
            }
        }
        if !found && excerpt.len() == EXCERPT_LINES {
            excerpt.remove(0);
        }
        if excerpt.len() < EXCERPT_LINES && !line.is_empty() {
            excerpt.push(line.chars().take(LONGEST_LINE).collect());
        }
    }
    Ok((excerpt, best.map(|index| REMEDIES[index].1)))
}
