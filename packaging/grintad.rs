fn main() -> std::process::ExitCode {
    grinta_daemon::main()
}
