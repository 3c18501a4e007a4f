//! Build script: Cargo cannot see that the binary embeds these folders.

fn main() {
    for folder in ["recipes", "patches", "profiles"] {
        println!("cargo::rerun-if-changed={folder}");
    }
}
