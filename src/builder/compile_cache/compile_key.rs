//! The cache key of a compile: the compiler, its options and the content of all that it reads.

use super::{
    depfile,
    job::{Job, option_value},
};
use crate::digest::{Digest, Hasher};
use anyhow::{Result, ensure};
use fs_err as fs;
use std::{
    env,
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::SystemTime,
};

const ACTIONS: [&str; 2] = ["-emit-obj", "-emit-llvm-bc"];

/// The starts of options that write a second file, read one that no depfile lists, or change the depfile's form.
const UNCACHEABLE: [&str; 23] = [
    "@",
    "-MG",
    "-MV",
    "-coverage-",
    "-dependency-dot",
    "-diagnostic-log-file",
    "-fmodule",
    "-fpass-plugin",
    "-fprebuilt-module",
    "-fprofile",
    "-fthin-link-bitcode",
    "-ftime-",
    "-header-include",
    "-include-pch",
    "-ivfsoverlay",
    "-load",
    "-opt-record",
    "-save-temps",
    "-serialize-diagnostic",
    "-split-dwarf",
    "-stack-usage-file",
    "-stats-file",
    "-vfsoverlay",
];

/// Whether the job compiles one HIP source file to one output file.
pub fn is_cacheable(job: &Job) -> bool {
    let is_uncacheable = |argument: &[u8]| {
        let mut starts = UNCACHEABLE.iter();
        argument == b"-"
            || may_assemble_a_file(argument)
            || starts.any(|start| argument.starts_with(start.as_bytes()))
    };
    let source = job.arguments.last().map(Path::new);
    job.is_compile()
        && job.value_of("-x").is_some_and(|language| language == "hip")
        && ACTIONS.iter().any(|action| job.has(action))
        && source.is_some_and(is_plain_file)
        && job
            .output()
            .is_some_and(|path| path.is_file() || !path.exists())
        && !job
            .arguments
            .iter()
            .any(|argument| is_uncacheable(argument.as_bytes()))
}

/// Whether `path` is a file, and no name for standard input, which a queued job would not get.
fn is_plain_file(path: &Path) -> bool {
    path.is_file()
        && !["/dev/stdin", "/dev/fd", "/proc"]
            .iter()
            .any(|start| path.starts_with(start))
}

/// The assembler reads files that no depfile lists.
fn may_assemble_a_file(text: &[u8]) -> bool {
    let ends_word = |at: usize| matches!(text.get(at), Some(b' ' | b'\t' | b'\\' | b'"'));
    [".incbin", ".include"].iter().any(|directive| {
        memchr::memmem::find_iter(text, directive).any(|at| ends_word(at + directive.len()))
    })
}

/// The same job, which stops after the preprocessor and writes only its depfile.
pub fn preprocessing_only(job: &Job) -> Job {
    let mut job = job.clone();
    for argument in &mut job.arguments {
        if ACTIONS.iter().any(|action| argument == action) {
            *argument = "-Eonly".into();
        }
    }
    job
}

/// Covers the files that options name, such as device libraries, but not the source or its headers.
/// Clang gives its temporary files random names, so those are left out.
pub fn of_command(compiler: Digest, job: &Job) -> Result<Digest> {
    let mut hasher = Hasher::default();
    add(&mut hasher, compiler.bytes());
    add(&mut hasher, env::current_dir()?.as_os_str().as_bytes());
    for (number, pair) in job.arguments.windows(2).enumerate() {
        let (option, argument) = (pair[0].to_str().unwrap_or_default(), &pair[1]);
        if matches!(option, "-o" | depfile::OPTION | "-MT") {
            continue;
        }
        let path = Path::new(option_value(argument).unwrap_or(argument));
        let is_embedded = option == "-fcuda-include-gpubinary"
            || argument.as_bytes().starts_with(b"-fembed-offload-object=");
        if !is_embedded {
            add(&mut hasher, argument.as_bytes());
        }
        let is_source = number + 2 == job.arguments.len() || option == "-main-file-name";
        if is_embedded || (path.is_file() && !is_source) {
            add(&mut hasher, Digest::of_file(path)?.bytes());
        }
    }
    Ok(hasher.finish())
}

/// The whole key. Fails if an input has changed since the compile `started`, or may make the
/// assembler read a file that is not listed.
pub fn with_inputs(command: Digest, inputs: &[PathBuf], started: SystemTime) -> Result<Digest> {
    ensure!(!inputs.is_empty(), "the compiler listed no input");
    let mut hasher = Hasher::default();
    add(&mut hasher, command.bytes());
    for path in inputs {
        let content = fs::read(path)?;
        let name = path.display();
        ensure!(
            fs::metadata(path)?.modified()? < started,
            "{name} has just changed"
        );
        ensure!(
            !may_assemble_a_file(&content),
            "{name} may make the assembler read a file"
        );
        add(&mut hasher, path.as_os_str().as_bytes());
        add(&mut hasher, &content);
    }
    Ok(hasher.finish())
}

/// Each part goes in with its length, so that no two lists of parts give the same bytes.
pub fn add(hasher: &mut Hasher, bytes: &[u8]) {
    hasher.update(&(bytes.len() as u64).to_le_bytes());
    hasher.update(bytes);
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::time::Duration;

    /// `%` is a folder with the files `k.hip`, `lib.bc`, and two of the same content, `t1` and `t2`.
    fn job(folder: &Path, options: &str) -> Job {
        for name in ["k.hip", "lib.bc", "t1", "t2"] {
            if !folder.join(name).exists() {
                fs::write(folder.join(name), "content").unwrap();
            }
        }
        let line = format!("clang -cc1 {options} -x hip %/k.hip");
        let line = line.replace('%', folder.to_str().unwrap());
        Job::from_words(&Vec::from_iter(line.split(' '))).unwrap()
    }

    #[test]
    fn only_a_compile_with_known_inputs_and_one_output_is_cached() {
        let folder = tempfile::tempdir().unwrap();
        for (options, expected) in [
            ("-emit-obj -o %/out", true),
            ("-emit-llvm-bc -fcoverage-compilation-dir=% -o %/t1", true),
            ("-E -o %/out", false),
            ("-emit-obj", false),
            ("-emit-obj -o %/out -DTABLE=.incbin\t'table'", false),
            ("-emit-obj -o -", false),
            ("-emit-obj -o /dev/null", false),
            ("-emit-obj -o %/out -dependency-file -", false),
            ("-emit-obj -o %/out -split-dwarf-output %/dwo", false),
            ("-emit-obj -o %/out -include-pch %/t1", false),
        ] {
            assert_eq!(
                is_cacheable(&job(folder.path(), options)),
                expected,
                "{options}"
            );
        }
    }

    #[test]
    fn options_and_the_files_that_they_name_count_but_temporary_names_do_not() {
        let folder = tempfile::tempdir().unwrap();
        let key =
            |options: &str| of_command(Digest::of("clang"), &job(folder.path(), options)).unwrap();
        let options = "-O3 -mlink-builtin-bitcode %/lib.bc -fcuda-include-gpubinary %/t1 -o %/t1";
        let first = key(options);
        assert_eq!(key(&options.replace("t1", "t2")), first);
        assert_eq!(
            key("-fembed-offload-object=%/t1"),
            key("-fembed-offload-object=%/t2")
        );
        assert_ne!(key(&options.replace("-O3", "-O2")), first);
        assert_ne!(
            of_command(Digest::of("other"), &job(folder.path(), options)).unwrap(),
            first
        );
        for name in ["lib.bc", "t1"] {
            let before = key(options);
            fs::write(folder.path().join(name), "changed").unwrap();
            assert_ne!(key(options), before, "{name}");
        }
    }

    #[test]
    fn inputs_that_may_not_be_all_that_was_read_give_no_key() {
        let header = tempfile::NamedTempFile::new().unwrap();
        let later = SystemTime::now() + Duration::from_secs(60);
        let key = |content: &str, started| {
            fs::write(&header, content).unwrap();
            with_inputs(Digest::of("command"), &[header.path().into()], started).ok()
        };
        assert_ne!(key("int a;", later).unwrap(), key("int b;", later).unwrap());
        assert_eq!(key("int a;", SystemTime::UNIX_EPOCH), None);
        assert_eq!(key(r#"asm(".incbin \"table\"");"#, later), None);
        assert_eq!(key(r#"asm(".include \"macros.s\"");"#, later), None);
        assert_eq!(key("asm(R\"(.include\t\"macros.s\")\");", later), None);
        assert!(key("set.includes(a);", later).is_some());
    }

    #[test]
    fn standard_input_is_no_source() {
        assert!(is_plain_file(Path::new("Cargo.toml")));
        assert!(!is_plain_file(Path::new("/proc/self/cwd/Cargo.toml")));
    }
}
