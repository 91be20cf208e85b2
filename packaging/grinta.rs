fn main() -> std::process::ExitCode {
    grinta_client::main()
}
