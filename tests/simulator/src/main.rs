use clap::Parser;
use gpusim::machine::launch::{LAUNCH_FAILED, Launch};
use std::process::ExitCode;

fn main() -> ExitCode {
    ExitCode::from(Launch::parse().run().unwrap_or_else(|error| {
        eprintln!("gpusim: {error:#}");
        LAUNCH_FAILED
    }))
}
