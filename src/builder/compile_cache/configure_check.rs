//! Lets the compiles of CMake's `try_compile` repeat, so that the cache can answer them.
//!
//! CMake draws two names at random for each check. `steps/preload/try_compile.c` gives the folder a
//! fixed name. The target's name reaches a compile through two options, which this file replaces.

use super::job::Job;
use crate::digest::Digest;
use std::os::unix::ffi::OsStrExt;

/// How the folder of a check's objects starts. Five hexadecimal digits follow.
const OBJECTS: &str = "CMakeFiles/cmTC_";

/// Does nothing unless the driver's arguments are those of a check.
pub fn remove_target_name(compile: &mut Job, driver_arguments: &[String]) {
    if !driver_arguments.iter().any(|it| it.starts_with(OBJECTS)) {
        return;
    }
    let source = compile.arguments.last().map(|it| it.as_bytes().to_vec());
    let arguments = Vec::from_iter(driver_arguments.iter().map(|it| without_target(it)));
    // Like the driver's own id, this one differs between sources and between sets of options.
    let id = hex::encode(&Digest::of_value(&(source, arguments)).bytes()[..8]);
    for position in 1..compile.arguments.len() {
        if compile.arguments[position - 1] == "-MT" {
            // A check is built once and deleted, so nothing looks for its rule in the depfile.
            compile.arguments[position] = "check".into();
        } else if compile.arguments[position]
            .as_bytes()
            .starts_with(b"-cuid=")
        {
            compile.arguments[position] = format!("-cuid={id}").into();
        }
    }
}

fn without_target(argument: &str) -> &str {
    let rest = argument.strip_prefix(OBJECTS);
    rest.and_then(|rest| rest.get(5..)).unwrap_or(argument)
}
