//! Compares text with its file in `tests/snapshots/`, or rewrites that file.

use std::{env, fs, path::Path};

/// Collects differences, so that one run shows all of a test's. It fails the test when dropped.
#[derive(Default)]
pub struct Snapshots {
    differences: Vec<String>,
}

impl Snapshots {
    pub fn compare(&mut self, name: &str, actual: &str) {
        let path = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join("tests/snapshots")
            .join(name);
        if env::var_os("UPDATE_SNAPSHOTS").is_some_and(|value| value == "1") {
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            fs::write(&path, actual).unwrap();
            return;
        }
        match fs::read_to_string(&path) {
            Ok(expected) if expected == actual => {}
            Ok(expected) => {
                let patch = diffy::create_patch(&expected, actual);
                self.differences
                    .push(format!("tests/snapshots/{name} differs:\n{patch}"));
            }
            Err(error) => self
                .differences
                .push(format!("tests/snapshots/{name}: {error}")),
        }
    }
}

impl Drop for Snapshots {
    fn drop(&mut self) {
        if !self.differences.is_empty() && !std::thread::panicking() {
            panic!(
                "{}\nIf this is intended, run the test with UPDATE_SNAPSHOTS=1.",
                self.differences.join("\n")
            );
        }
    }
}
