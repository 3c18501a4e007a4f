//! The rules of locks, as one table: the verb, the flags, the project and what has changed since the
//! lock was written, against what is planned, drifts or is refused.

use super::{Asked, Inputs};
use crate::{
    config::Settings,
    diagnostic::Diagnostic,
    ops::{State, lock},
    recipe::Origin,
};
use anyhow::Result;
use std::{fs, path::Path};

/// Where the lock comes from. Each is for gfx90a, and holds `app` 1 on `lib` 1.
#[derive(Clone, Copy, Debug)]
enum Start {
    /// `lock app lib@1`, with no project.
    Flags,
    /// `lock`, in a project that lists `app`.
    Project,
    /// `lock app`, in that project.
    FlagsInProject,
}

/// What happens between `lock` and the command.
#[derive(Clone, Copy, Debug)]
enum Since {
    Nothing,
    /// The recipe of `lib` has another script.
    Edited,
    /// The recipe of `lib` cannot be read.
    Broken,
    /// The recipe of `lib` has a version 2.
    Newer,
    /// `lib` has a version 2, and the recipe of `app` demands it.
    Demanded,
    /// The recipe of `lib` has another script, and the lock is of format 1.
    EditedOldFormat,
    /// The project's file sets `lib.fast`, and `lib` has a version 2.
    FileChanged,
    /// The lock is not TOML.
    Garbled,
    /// The recipe of `lib` exports a file.
    Exporting,
    /// `lib` has a version 2, in which `fast` is on by default.
    NewerDefault,
    /// `lib` has the versions 2 and 3, and `app` refuses 3.
    NewestRefused,
    /// `lib` has a version 2, and the default profile states version 1.
    NewerButStated,
    /// Two branches changed the lock's digest of `lib`, and git left its markers.
    DigestsConflict,
    /// The same for the GPU targets.
    TargetsConflict,
    Deleted,
}

use Since::*;
use Start::*;

/// An outcome is the version of `lib`, the targets, and then what applies of `fast`, `locked-recipe`
/// and `drifts`. A refusal is `refused:` and a part of its message.
#[rustfmt::skip]
const RULES: &[(Start, Since, &str, &str)] = &[
    // Outside a project, only --locked and `lock` read the lock.
    (Flags, Newer, "plan app", "2 gfx906"),
    (Flags, Garbled, "plan app", "1 gfx906"),
    (Flags, Newer, "lock app", "2 gfx906"),
    (Flags, Newer, "plan --locked", "1 gfx90a"),
    (Flags, Nothing, "plan", "refused: no package is named"),
    (Flags, Deleted, "plan --locked", "refused: --locked was given"),
    (Flags, Garbled, "plan --locked", "refused: rocbuild.lock:1"),
    // --locked builds the locked recipe, and refuses any departure.
    (Flags, Edited, "plan --locked", "1 gfx90a locked-recipe"),
    (Flags, Broken, "plan --locked", "1 gfx90a locked-recipe"),
    (Flags, Exporting, "plan --locked", "1 gfx90a locked-recipe"),
    (Flags, Demanded, "plan --locked", "1 gfx90a"),
    (Flags, EditedOldFormat, "plan --locked", "refused: lib.recipe"),
    (Flags, Nothing, "plan --locked gfx908", "refused: gpu_targets"),
    (Flags, Nothing, "plan --locked lib.fast=true", "refused: lib.options.fast"),
    (Flags, Broken, "plan --locked lib.fast=true", "refused: lib.options.fast"),
    (Flags, Newer, "plan --locked app lib@2", "refused: lib.version"),
    (Flags, Edited, "lock --locked", "1 gfx90a locked-recipe"),
    // Plain `lock` keeps the choices, and takes today's recipes.
    (Flags, Newer, "lock", "1 gfx90a"),
    (Flags, Edited, "lock", "1 gfx90a drifts"),
    (Flags, Nothing, "lock gfx908", "1 gfx908 drifts"),
    (Flags, Garbled, "lock", "refused: rocbuild.lock:1"),
    (Project, Newer, "lock", "1 gfx90a"),
    (Project, Edited, "lock", "1 gfx90a drifts"),
    (Flags, Exporting, "lock", "1 gfx90a drifts"),
    // A locked choice that no longer fits gives way.
    (Flags, Demanded, "lock", "2 gfx90a drifts"),
    (Project, Demanded, "lock", "2 gfx90a drifts"),
    (Flags, Nothing, "lock app.eager=true", "1 gfx90a fast drifts"),
    (Project, Nothing, "plan app.eager=true", "1 gfx90a fast drifts"),
    (Project, Nothing, "plan --locked app.eager=true", "refused: app.options.eager"),
    (Project, NewerDefault, "plan app lib@2", "2 gfx90a fast drifts"),
    // --upgrade takes the newest versions that fit, and keeps the other choices.
    (Flags, Newer, "lock --upgrade", "2 gfx90a drifts"),
    (Flags, Newer, "lock --upgrade=lib", "2 gfx90a drifts"),
    (Flags, Newer, "lock --upgrade=app", "1 gfx90a"),
    (Flags, NewerDefault, "lock --upgrade", "2 gfx90a fast drifts"),
    (Flags, NewestRefused, "lock --upgrade", "2 gfx90a drifts"),
    (Flags, NewerButStated, "lock --upgrade", "1 gfx90a"),
    (Flags, Newer, "lock --upgrade --locked", "refused: --locked forbids"),
    (Project, Newer, "lock --upgrade", "2 gfx90a drifts"),
    (Project, NewerButStated, "lock --upgrade", "1 gfx90a"),
    // A lock that cannot be read is neither passed over nor overwritten.
    (Project, Garbled, "lock", "refused: rocbuild.lock:1"),
    (Project, Garbled, "plan", "refused: rocbuild.lock:1"),
    (Flags, Garbled, "lock app", "refused: rocbuild.lock:1"),
    // Only `lock` resolves a conflict, and only if no choice hangs on it.
    (Project, DigestsConflict, "plan", "refused: conflict markers"),
    (Project, DigestsConflict, "lock --locked", "refused: conflict markers"),
    (Project, DigestsConflict, "lock", "1 gfx90a"),
    (Flags, DigestsConflict, "lock", "1 gfx90a"),
    (Project, TargetsConflict, "lock", "refused: gpu_targets: ours \"gfx90a\", theirs \"gfx908\""),
    (Project, TargetsConflict, "lock gfx908", "1 gfx908 drifts"),
    // A project follows its lock, and flags may depart from it.
    (Project, Newer, "plan", "1 gfx90a"),
    (Project, Edited, "plan", "1 gfx90a locked-recipe"),
    (Project, Broken, "plan", "1 gfx90a locked-recipe"),
    (Project, Demanded, "plan", "1 gfx90a"),
    (Project, EditedOldFormat, "plan", "1 gfx90a drifts"),
    (Project, Edited, "plan gfx908", "1 gfx908 locked-recipe drifts"),
    (Project, Edited, "plan lib.fast=true", "1 gfx90a fast drifts"),
    (Project, Broken, "plan lib.fast=true", "refused: lib.toml:1"),
    (Project, Newer, "plan app lib@2", "2 gfx90a drifts"),
    (Project, Deleted, "plan", "1 gfx906"),
    (Project, Exporting, "plan", "1 gfx90a locked-recipe"),
    (Project, Edited, "plan --profile=fast", "1 gfx90a fast drifts"),
    (Project, Newer, "plan --profile=second", "2 gfx90a drifts"),
    // A file that has changed supersedes its lock, which then only fills the gaps.
    (Project, FileChanged, "plan", "1 gfx90a fast drifts"),
    (Project, FileChanged, "lock", "1 gfx90a fast drifts"),
    (Project, FileChanged, "plan --locked", "refused: lib.options.fast"),
    // A lock that was made from flags counts in a project only under --locked.
    (FlagsInProject, Edited, "plan", "1 gfx90a drifts"),
    (FlagsInProject, Edited, "plan --locked", "1 gfx90a locked-recipe"),
];

const PROJECT: &str = "packages = ['app']\n";

fn write_recipe(folder: &Path, name: &str, script: &str, rest: &str) -> Result<()> {
    let text = format!(
        "package = {{ name = '{name}', summary = 'A fixture', license = 'MIT' }}
        build = {{ system = 'script', script = '{script}' }}
        versions.1 = {{}}
        {rest}"
    );
    Ok(fs::write(
        folder.join(format!("recipes/{name}.toml")),
        text,
    )?)
}

fn write_lib(folder: &Path, script: &str, rest: &str) -> Result<()> {
    write_recipe(
        folder,
        "lib",
        script,
        &format!("options.fast.default = false\n{rest}"),
    )
}

fn write_app(folder: &Path, versions: &str) -> Result<()> {
    let rest = format!(
        "gpu = {{}}
        options.eager.default = false
        depends.run = [
            {{ name = 'lib', version = '{versions}' }},
            {{ name = 'lib', options.fast = true, when = 'eager' }},
        ]"
    );
    write_recipe(folder, "app", "true", &rest)
}

/// Gives the last line that sets `key` another value on their side.
fn add_conflict(lock: &Path, key: &str, theirs: &str) -> Result<()> {
    let text = fs::read_to_string(lock)?;
    let ours = text
        .lines()
        .rfind(|line| line.starts_with(&format!("{key} = ")))
        .unwrap();
    let conflict = format!("<<<<<<< HEAD\n{ours}\n=======\n{key} = {theirs}\n>>>>>>> topic");
    Ok(fs::write(lock, text.replace(ours, &conflict))?)
}

fn change(folder: &Path, since: Since) -> Result<()> {
    let lock = folder.join("rocbuild.lock");
    match since {
        Nothing => {}
        Edited | EditedOldFormat => write_lib(folder, "false", "")?,
        Newer | Demanded | FileChanged | NewerButStated => {
            write_lib(folder, "true", "versions.2 = {}")?
        }
        Broken => fs::write(folder.join("recipes/lib.toml"), "broken")?,
        Garbled => fs::write(&lock, "garbled")?,
        Deleted => fs::remove_file(&lock)?,
        Exporting => write_lib(folder, "true", "export.files.note = 'text'")?,
        NewerDefault => write_lib(folder, "true", "versions.2.defaults.fast = true")?,
        NewestRefused => write_lib(folder, "true", "versions.2 = {}\nversions.3 = {}")?,
        DigestsConflict => add_conflict(&lock, "recipe", &format!("'{}'", "0".repeat(64)))?,
        TargetsConflict => add_conflict(&lock, "gpu_targets", "['gfx908']")?,
    }
    match since {
        Demanded => write_app(folder, ">= 2")?,
        NewestRefused => write_app(folder, "< 3")?,
        NewerButStated => fs::write(folder.join("profiles/baseline.toml"), "versions.lib = '1'")?,
        FileChanged => fs::write(
            folder.join("rocbuild.toml"),
            format!("{PROJECT}options.lib.fast = true"),
        )?,
        EditedOldFormat => {
            let text = fs::read_to_string(&lock)?.replace("format = 2", "format = 1");
            fs::write(&lock, text.split("\n[recipes.").next().unwrap())?;
        }
        _ => {}
    }
    Ok(())
}

/// After the verb, `command` has `--locked`, `--upgrade[=PKG]`, `--profile=NAME`, a GPU, options and packages.
fn parse(folder: &Path, command: &str) -> Result<(State, lock::Options)> {
    let project = Some(folder.join("rocbuild.toml")).filter(|file| file.exists());
    let mut flags = Settings {
        no_project: project.is_none(),
        project,
        root: Some(folder.join("root")),
        recipe_folders: vec![folder.join("recipes")],
        profile_folders: vec![folder.join("profiles")],
        lock_file: Some(folder.join("rocbuild.lock")),
        sources: Some(Origin::Upstream),
        ..Settings::default()
    };
    let (mut asked, mut upgrade) = (Asked::default(), None);
    for word in command.split(' ').skip(1) {
        match word {
            "--locked" => flags.locked = true,
            "--upgrade" => upgrade = Some(Vec::new()),
            _ if let Some(name) = word.strip_prefix("--upgrade=") => {
                upgrade = Some(vec![name.into()])
            }
            _ if let Some(name) = word.strip_prefix("--profile=") => {
                flags.profiles.push(name.into())
            }
            _ if word.starts_with("gfx") => flags.gpu = Some(word.parse()?),
            _ if word.contains('=') => asked.options.push(word.parse()?),
            _ => asked.packages.push(word.parse()?),
        }
    }
    Ok((State::open(flags)?, lock::Options { asked, upgrade }))
}

fn outcome(folder: &Path, command: &str) -> Result<String> {
    let (state, options) = parse(folder, command)?;
    let resolution = if command.starts_with("lock") {
        lock::Draft::new(&state, &options)?.resolution
    } else {
        let inputs = Inputs::open(&state)?;
        inputs.resolve(&inputs.request(&options.asked)?)?
    };
    let plan = &resolution.plan;
    let lib = plan.package(plan.find("lib").unwrap());
    let mut words = vec![lib.version.to_string(), plan.gpu_targets.to_string()];
    for (word, applies) in [
        ("fast", lib.options["fast"].to_string() == "true"),
        ("locked-recipe", lib.has_locked_recipe),
        ("drifts", !resolution.drift.is_empty()),
    ] {
        words.extend(applies.then(|| word.to_owned()));
    }
    Ok(words.join(" "))
}

fn locked_folder(start: Start) -> Result<tempfile::TempDir> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    fs::create_dir(folder.join("recipes"))?;
    fs::create_dir(folder.join("profiles"))?;
    // With a target in the default profile, this machine's own GPUs play no part.
    fs::write(folder.join("profiles/baseline.toml"), "gpu = 'gfx906'")?;
    fs::write(folder.join("profiles/fast.toml"), "options.lib.fast = true")?;
    fs::write(folder.join("profiles/second.toml"), "versions.lib = '2'")?;
    write_lib(folder, "true", "")?;
    write_app(folder, ">= 1")?;
    if !matches!(start, Flags) {
        fs::write(folder.join("rocbuild.toml"), PROJECT)?;
    }
    let command = match start {
        Flags => "lock app lib@1 gfx90a",
        Project => "lock gfx90a",
        FlagsInProject => "lock app gfx90a",
    };
    let (state, options) = parse(folder, command)?;
    lock::run(&[state], &options)?;
    Ok(temporary)
}

#[test]
fn each_command_follows_the_lock_as_the_table_says() {
    let mut wrong = Vec::new();
    for &(start, since, command, expected) in RULES {
        let folder = locked_folder(start).unwrap();
        change(folder.path(), since).unwrap();
        let actual =
            outcome(folder.path(), command).map_err(|error| Diagnostic::of(&error).message);
        let is_right = match (&actual, expected.strip_prefix("refused: ")) {
            (Ok(planned), None) => planned == expected,
            (Err(message), Some(part)) => message.contains(part),
            _ => false,
        };
        if !is_right {
            wrong.push(format!(
                "{start:?}, {since:?}, `{command}`: {actual:?}, not {expected}"
            ));
        }
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}
