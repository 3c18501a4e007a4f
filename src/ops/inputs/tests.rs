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
    (Project, Garbled, "lock", "1 gfx906"),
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
    (Project, Garbled, "plan", "1 gfx906"),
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
    let rest = format!("gpu = {{}}\ndepends.run = [{{ name = 'lib', version = '{versions}' }}]");
    write_recipe(folder, "app", "true", &rest)
}

fn change(folder: &Path, since: Since) -> Result<()> {
    let lock = folder.join("rocbuild.lock");
    match since {
        Nothing => {}
        Edited | EditedOldFormat => write_lib(folder, "false", "")?,
        Newer | Demanded | FileChanged => write_lib(folder, "true", "versions.2 = {}")?,
        Broken => fs::write(folder.join("recipes/lib.toml"), "broken")?,
        Garbled => fs::write(&lock, "garbled")?,
        Deleted => fs::remove_file(&lock)?,
    }
    match since {
        Demanded => write_app(folder, ">= 2")?,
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

/// After the verb, `command` has `--locked`, a GPU, options and packages.
fn parse(folder: &Path, command: &str) -> Result<(State, Asked)> {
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
    let mut asked = Asked::default();
    for word in command.split(' ').skip(1) {
        match word {
            "--locked" => flags.locked = true,
            _ if word.starts_with("gfx") => flags.gpu = Some(word.parse()?),
            _ if word.contains('=') => asked.options.push(word.parse()?),
            _ => asked.packages.push(word.parse()?),
        }
    }
    Ok((State::open(flags)?, asked))
}

fn outcome(folder: &Path, command: &str) -> Result<String> {
    let (state, asked) = parse(folder, command)?;
    let inputs = match command.starts_with("lock") {
        true => lock::inputs(&state, &asked)?,
        false => Inputs::open(&state)?,
    };
    let resolution = inputs.resolve(&inputs.request(&asked)?)?;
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
    let (state, asked) = parse(folder, command)?;
    lock::run(&[state], &asked)?;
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
