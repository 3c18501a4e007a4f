//! The small stack that most snapshots use.

use crate::support::{World, script};

/// `app` runs with `lib`, which is built with `tool`.
pub fn stack() -> World {
    let world = World::new();
    world.simple("tool", "");
    let lib = script("echo $OPTION_FAST > $OUT/lib.txt")
        + "[depends]\nbuild = ['tool']\n[options.fast]\nhelp = 'Go faster'\ndefault = false\n";
    world.recipe_from("lib", "", &lib);
    let app = script("echo copying; mkdir $OUT/bin; cp app $OUT/bin")
        + r#"
[depends]
run = ["lib"]
[export]
vars = { APP_HOME = "{prefix}", APP_ODD = '$a [b] "c" \d' }
paths = { MANPATH = "{prefix}/share/man" }
[check]
files = ["bin/app"]
"#;
    world.recipe(
        "app",
        &[("app", "#!/bin/sh\necho \"app in $APP_HOME\"\n")],
        &app,
    );
    world
}

/// The stack, with `app` installed in `p`.
pub fn installed_stack() -> World {
    let world = stack();
    world.install("app");
    world
}
