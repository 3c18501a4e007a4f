//! The build systems that a recipe can name.

use super::description::{Argv, BuildSystem, Commands, Invocation, Runner, argv, shell_command};
use crate::recipe::schema::System;

/// Where Python packages go in the prefix, whatever the interpreter's version.
pub const PYTHON_FOLDER: &str = "lib/python";

pub fn describe(system: System) -> &'static BuildSystem {
    match system {
        System::Cmake => &CMAKE,
        System::Autotools => &AUTOTOOLS,
        System::Meson => &MESON,
        System::Python => &PYTHON,
        System::Script => &SCRIPT,
        System::Bundle => &BUNDLE,
    }
}

/// What a description has unless it says otherwise.
const DEFAULTS: BuildSystem = BuildSystem {
    tools: &[],
    runners: &[],
    build_type: None,
    default_flags: &[],
    ignore_host_flags: &[],
    gpu_target_flags: &[],
    bootstrap: None,
    unwanted_files: None,
    builds_out_of_tree: false,
    makes_machine_code: true,
    own_commands: |_, _| Commands::default(),
};

const CMAKE_BUILD_TYPE: &str = "Release";

const CMAKE: BuildSystem = BuildSystem {
    tools: &["c++", "cmake"],
    runners: &[Runner::Ninja, Runner::Make],
    build_type: Some(CMAKE_BUILD_TYPE),
    default_flags: &["-DFETCHCONTENT_FULLY_DISCONNECTED=ON"],
    ignore_host_flags: &["-DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local;/opt;/opt/rocm"],
    // ROCm's releases differ in which variable they read, and build all targets if it is unset.
    gpu_target_flags: &["-DGPU_TARGETS=", "-DAMDGPU_TARGETS="],
    builds_out_of_tree: true,
    own_commands: cmake,
    ..DEFAULTS
};

fn cmake(system: &BuildSystem, invocation: &Invocation) -> Commands {
    let Invocation {
        project,
        build,
        prefix,
        ..
    } = invocation;
    let (generator, runner) = match invocation.runner {
        Some(Runner::Ninja) => ("Ninja", "ninja"),
        _ => ("Unix Makefiles", "make"),
    };
    let mut configure = argv(&[
        "cmake",
        "-S",
        project,
        "-B",
        build,
        "-G",
        generator,
        &format!("-DCMAKE_BUILD_TYPE={CMAKE_BUILD_TYPE}"),
        &format!("-DCMAKE_INSTALL_PREFIX={prefix}"),
        "-DCMAKE_INSTALL_LIBDIR=lib",
    ]);
    if !invocation.names_unused_flags {
        configure.insert(1, "--no-warn-unused-cli".into());
    }
    configure.extend(system.flags(invocation));
    Commands {
        configure: vec![configure],
        // Starting `cmake --build` would cost more than a small build does.
        build: vec![in_parallel(&[runner, "-C", build], invocation)],
        install: vec![argv(&["cmake", "--install", build])],
    }
}

const AUTOTOOLS: BuildSystem = BuildSystem {
    tools: &["c++", "autotools", "make"],
    runners: &[Runner::Make],
    bootstrap: Some("test -f configure || autoreconf -fi"),
    // Libtool's archives name the build's paths, and the linker does not need them.
    unwanted_files: Some("*.la"),
    own_commands: autotools,
    ..DEFAULTS
};

fn autotools(system: &BuildSystem, invocation: &Invocation) -> Commands {
    let prefix = &invocation.prefix;
    let mut configure = argv(&[
        "./configure",
        &format!("--prefix={prefix}"),
        &format!("--libdir={prefix}/lib"),
    ]);
    configure.extend(system.flags(invocation));
    let destination = format!("DESTDIR={}", invocation.destination);
    Commands {
        configure: vec![configure],
        build: vec![in_parallel(&["make"], invocation)],
        install: vec![argv(&["make", "-j1", "install", &destination])],
    }
}

const MESON_BUILD_TYPE: &str = "release";

const MESON: BuildSystem = BuildSystem {
    tools: &["c++", "meson"],
    runners: &[Runner::Ninja],
    build_type: Some(MESON_BUILD_TYPE),
    builds_out_of_tree: true,
    own_commands: meson,
    ..DEFAULTS
};

fn meson(system: &BuildSystem, invocation: &Invocation) -> Commands {
    let Invocation {
        project,
        build,
        prefix,
        ..
    } = invocation;
    let mut configure = argv(&[
        "meson",
        "setup",
        build,
        project,
        &format!("--prefix={prefix}"),
        "--libdir=lib",
        &format!("--buildtype={MESON_BUILD_TYPE}"),
        "--wrap-mode=nodownload",
    ]);
    configure.extend(system.flags(invocation));
    Commands {
        configure: vec![configure],
        build: vec![in_parallel(&["ninja", "-C", build], invocation)],
        install: vec![argv(&["meson", "install", "--no-rebuild", "-C", build])],
    }
}

const PYTHON: BuildSystem = BuildSystem {
    tools: &["pip"],
    makes_machine_code: false,
    own_commands: python,
    ..DEFAULTS
};

fn python(system: &BuildSystem, invocation: &Invocation) -> Commands {
    let Invocation {
        destination,
        prefix,
        ..
    } = invocation;
    let mut pip = argv(&[
        "python3",
        "-m",
        "pip",
        "install",
        "--no-index",
        "--no-deps",
        "--no-build-isolation",
        "--no-compile",
        "--no-cache-dir",
        "--target",
        &format!("{destination}{prefix}/{PYTHON_FOLDER}"),
        ".",
    ]);
    pip.extend(system.flags(invocation));
    Commands {
        configure: Vec::new(),
        build: vec![pip],
        // In this file pip records the source folder, which will no longer exist.
        install: vec![shell_command(
            r#"find "$DESTDIR" -name direct_url.json -delete"#,
        )],
    }
}

const SCRIPT: BuildSystem = BuildSystem {
    tools: &["c++", "make"],
    own_commands: script,
    ..DEFAULTS
};

fn script(_: &BuildSystem, invocation: &Invocation) -> Commands {
    Commands {
        build: invocation
            .scripts
            .iter()
            .map(|script| shell_command(script))
            .collect(),
        ..Commands::default()
    }
}

/// A package that only groups its dependencies.
const BUNDLE: BuildSystem = BuildSystem {
    makes_machine_code: false,
    ..DEFAULTS
};

/// A command of Ninja or Make, with the number of jobs if that is given.
fn in_parallel(words: &[&str], invocation: &Invocation) -> Argv {
    let mut command = argv(words);
    if let Some(jobs) = invocation.jobs {
        command.push(format!("-j{jobs}"));
    }
    command
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cmake_falls_back_to_make_and_takes_the_recipes_flags_last() {
        let invocation = Invocation {
            project: "/s".into(),
            build: "/b".into(),
            prefix: "/p".into(),
            destination: "/d".into(),
            runner: CMAKE.runner(|| false),
            jobs: None,
            gpu_targets: Some("gfx90a;gfx942".into()),
            names_unused_flags: false,
            must_ignore_host: true,
            flags: vec!["-DOWN=1".into()],
            scripts: Vec::new(),
        };
        let commands = CMAKE.commands(&invocation);
        assert_eq!(
            commands.configure[0].join(" "),
            "cmake --no-warn-unused-cli -S /s -B /b -G Unix Makefiles -DCMAKE_BUILD_TYPE=Release \
             -DCMAKE_INSTALL_PREFIX=/p -DCMAKE_INSTALL_LIBDIR=lib \
             -DFETCHCONTENT_FULLY_DISCONNECTED=ON \
             -DCMAKE_IGNORE_PREFIX_PATH=/;/usr;/usr/local;/opt;/opt/rocm \
             -DGPU_TARGETS=gfx90a;gfx942 -DAMDGPU_TARGETS=gfx90a;gfx942 -DOWN=1"
        );
        assert_eq!(commands.build, [["make", "-C", "/b"]]);
    }
}
