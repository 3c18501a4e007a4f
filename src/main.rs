fn main() -> std::process::ExitCode {
    rocbuild::main()
}
