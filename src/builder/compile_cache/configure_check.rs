//! Lets the compiles of CMake's `try_compile` repeat, so that the cache can answer them.
//!
//! CMake draws two names at random for each check. `steps/preload/try_compile.c` gives the folder a
//! fixed name. The target's name reaches a compile through two options, which this file replaces.

use super::job::Job;
use crate::digest::Digest;
use anyhow::Result;
use std::{env, os::unix::ffi::OsStrExt, path::Path};

pub fn is_running() -> Result<bool> {
    let is_scratch = |parent: &Path| parent.ends_with("CMakeFiles/CMakeScratch");
    Ok(env::current_dir()?.parent().is_some_and(is_scratch))
}

pub fn remove_target_name(compile: &mut Job) {
    let source = compile.arguments.last().cloned().unwrap_or_default();
    for position in 1..compile.arguments.len() {
        if compile.arguments[position - 1] == "-MT" {
            // A check is built once and deleted, so nothing looks for its rule in the depfile.
            compile.arguments[position] = "check".into();
        } else if compile.arguments[position]
            .as_bytes()
            .starts_with(b"-cuid=")
        {
            // The driver hashes all its options into this id, which only has to differ between sources.
            let id = hex::encode(&Digest::of(source.as_bytes()).bytes()[..8]);
            compile.arguments[position] = format!("-cuid={id}").into();
        }
    }
}
