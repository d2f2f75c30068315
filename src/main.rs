fn main() -> std::process::ExitCode {
    warpdial::run()
}
