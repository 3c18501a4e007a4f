//! Reads a job's arguments by a list of known options, and makes a digest of them.

use super::{
    job::Job,
    known_options::{self, KnownOptions, Value},
};
use crate::digest::{Digest, Hasher};
use anyhow::{Context, Result, ensure};
use std::{collections::BTreeMap, env, ffi::OsStr, os::unix::ffi::OsStrExt, path::Path};

/// The arguments in their order, without the names that clang draws at random.
pub struct Options<'a>(Vec<Part<'a>>);

enum Part<'a> {
    Text(&'a OsStr),
    Content(&'a Path),
    /// A file that is read, and whose name has no effect.
    Temporary(&'a Path),
    Output(&'a Path),
}

impl<'a> Options<'a> {
    /// Fails if an option is unknown.
    pub fn of(job: &'a Job) -> Result<Self> {
        let known = if job.is_compile() {
            known_options::COMPILER
        } else if job.is_bundler() {
            known_options::BUNDLER
        } else {
            known_options::LINKER
        };
        let mut parts = Vec::new();
        let mut arguments = job.arguments.iter().map(|it| it.as_os_str());
        while let Some(argument) = arguments.next() {
            if !matches!(argument.as_bytes(), [b'-' | b'@', ..]) {
                // A compile's source, or a link's object.
                let path = Path::new(argument);
                match job.is_compile() {
                    true => parts.extend([Part::Text(argument), Part::Content(path)]),
                    false => parts.push(Part::Temporary(path)),
                }
                continue;
            }
            let unknown = |option: &OsStr| format!("the option {} is unknown", option.display());
            let (name, kind, joined) = find(known, argument).with_context(|| unknown(argument))?;
            let value = match (kind, joined) {
                (_, Some(value)) => value,
                (Value::None, None) => OsStr::new(""),
                (_, None) => arguments.next().with_context(|| unknown(argument))?,
            };
            ensure!(
                kind != Value::LlvmOption || is_known_to_llvm(value),
                unknown(value)
            );
            ensure!(
                kind != Value::Output || value != "-",
                "{name} names the standard output"
            );
            parts.push(Part::Text(OsStr::new(name)));
            let path = Path::new(value);
            match kind {
                Value::Output => parts.push(Part::Output(path)),
                Value::TemporaryFile => parts.push(Part::Temporary(path)),
                _ => parts.push(Part::Text(value)),
            }
        }
        Ok(Self(parts))
    }

    pub fn outputs(&self) -> impl Iterator<Item = &'a Path> {
        self.0.iter().filter_map(|part| match part {
            Part::Output(path) => Some(*path),
            _ => None,
        })
    }

    /// The files whose content is in `digest`, but whose names are not.
    pub fn temporaries(&self) -> impl Iterator<Item = &'a Path> {
        self.0.iter().filter_map(|part| match part {
            Part::Temporary(path) => Some(*path),
            _ => None,
        })
    }

    pub fn digest(&self, tool: Digest) -> Result<Digest> {
        let mut hasher = Hasher::default();
        add(&mut hasher, tool.bytes());
        for part in &self.0 {
            match part {
                Part::Text(text) => add(&mut hasher, text.as_bytes()),
                Part::Output(_) => {}
                Part::Content(path) | Part::Temporary(path) => {
                    // Reading a pipe would take its content away from the job.
                    ensure!(is_plain_file(path), "{} is no file", path.display());
                    add(&mut hasher, Digest::of_file(path)?.bytes());
                }
            }
        }
        Ok(hasher.finish())
    }
}

/// The known name that matches, the kind of its value, and the value if it is in the same argument.
fn find<'a>(
    known: &KnownOptions,
    argument: &'a OsStr,
) -> Option<(&'static str, Value, Option<&'a OsStr>)> {
    known.iter().find_map(|(kind, names)| {
        let mut names = names.split_ascii_whitespace();
        names.find_map(|name| match name.strip_suffix('*') {
            Some(start) => {
                let value = argument.as_bytes().strip_prefix(start.as_bytes())?;
                Some((name, *kind, Some(OsStr::from_bytes(value))))
            }
            None => (argument == name).then_some((name, *kind, None)),
        })
    })
}

fn is_known_to_llvm(option: &OsStr) -> bool {
    let option = option.to_string_lossy();
    let name = option.trim_start_matches('-').split('=').next();
    let mut known = known_options::LLVM.split_ascii_whitespace();
    option.starts_with('-') && known.any(|known| Some(known) == name)
}

/// Whether `path` is a file, and no name for a standard stream, which a queued job would not get.
pub fn is_plain_file(path: &Path) -> bool {
    path.is_file()
        && ![
            "/dev/stdin",
            "/dev/stdout",
            "/dev/stderr",
            "/dev/fd",
            "/proc",
        ]
        .iter()
        .any(|start| path.starts_with(start))
}

/// Extends `digest` by those of this process's variables whose names `count`.
pub fn with_variables(digest: Digest, count: impl Fn(&str) -> bool) -> Digest {
    let mut hasher = Hasher::default();
    add(&mut hasher, digest.bytes());
    for (name, value) in BTreeMap::from_iter(env::vars_os()) {
        if count(&name.to_string_lossy()) {
            add(&mut hasher, name.as_bytes());
            add(&mut hasher, value.as_bytes());
        }
    }
    hasher.finish()
}

/// Each part goes in with its length, so that no two lists of parts give the same bytes.
pub fn add(hasher: &mut Hasher, bytes: &[u8]) {
    hasher.update(&(bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use fs_err as fs;

    /// `%` is `folder`, in which `lib.bc`, `t1` and `t2` have the same content at first.
    fn digest(folder: &Path, line: &str) -> Result<Digest> {
        for name in ["lib.bc", "t1", "t2"] {
            if !folder.join(name).exists() {
                fs::write(folder.join(name), "content")?;
            }
        }
        let line = line.replace('%', folder.to_str().unwrap());
        let job = Job::from_words(&Vec::from_iter(line.split(' '))).unwrap();
        Options::of(&job)?.digest(Digest::of(job.program.to_str().unwrap()))
    }

    #[test]
    fn the_tool_its_options_and_temporary_files_count_but_temporary_names_do_not() {
        for line in [
            "clang -cc1 -O3 -mlink-builtin-bitcode %/lib.bc -fcuda-include-gpubinary %/t1 -o %/t1",
            "clang -cc1 -O3 -fsanitize-ignorelist=%/lib.bc -fembed-offload-object=%/t1",
            "lld -plugin-opt=O3 --version-script=%/lib.bc -o %/t1.out %/t1",
        ] {
            let folder = tempfile::tempdir().unwrap();
            let key = |line: &str| digest(folder.path(), line).unwrap();
            let first = key(line);
            assert_eq!(key(&line.replace("t1", "t2")), first);
            assert_ne!(key(&line.replace("O3", "O2")), first);
            assert_ne!(key(&format!("other-{line}")), first);
            fs::write(folder.path().join("t1"), "changed").unwrap();
            assert_ne!(key(line), first, "{line}");
        }
    }

    #[test]
    fn an_unknown_option_gives_no_digest() {
        let folder = tempfile::tempdir().unwrap();
        for (tool, known, unknown) in [
            (
                "clang -cc1",
                "-D -fnew -mllvm --amdgpu-kernarg-preload-count=16",
                "-fnew|-|@list|-include-pch %/t1|-mllvm -stats|-o -|-dependency-file -|-triple",
            ),
            (
                "lld",
                "-plugin-opt=-mattr=+xnack -mllvm=-amdgpu-function-calls=false",
                "-lm|--library=m|@list|-save-temps|-Map=map|-plugin-opt=save-temps|-T %/t1",
            ),
        ] {
            digest(folder.path(), &format!("{tool} {known}")).unwrap();
            for option in unknown.split('|') {
                let line = format!("{tool} {known} {option}");
                assert!(digest(folder.path(), &line).is_err(), "{line}");
            }
        }
    }

    #[test]
    fn standard_input_is_no_plain_file() {
        assert!(is_plain_file(Path::new("Cargo.toml")));
        assert!(!is_plain_file(Path::new("/proc/self/cwd/Cargo.toml")));
    }
}
